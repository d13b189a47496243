"""Decoding, cutting, resampling and encoding."""

from . import encoded as codec
from .codecs import CODECS, Codec, codec_of, codec_of_name, wav
from .cut import Segment
from .encoded import Encoded, decode, encode, stored_size, transcode
from .encoding import AUDIO_FORMATS, BITS, CHANNELS, KEEP, AudioFormat, Encoding
from .recording import Form
from .remarks import Remark
from .rendering import Audio, looks_ready, render, shared_gain
from .samples import FULL_SCALE, quantize, resample
