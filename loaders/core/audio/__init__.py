"""Decoding, cutting, resampling and encoding."""

from .codecs import CODECS, codec_of, codec_of_name
from .codecs.pcm import is_headerless
from .options import KEEP, AudioFormat, Encoding
from .recording import Form
from .remarks import Remark
from .rendering import Audio, looks_ready, render
from .samples import FULL_SCALE, quantize, resample
from .segment import Segment
from .stored import Encoded, decode, encode, stored_size, transcode
