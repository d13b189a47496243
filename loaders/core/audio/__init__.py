"""Decoding, cutting, resampling and encoding."""

from . import encoded as codec
from .codecs import AUDIO_FORMATS, CODECS, AudioFormat, Codec, codec_of, codec_of_name, wav
from .encoded import Encoded, decode, encode, stored_size, transcode
from .recording import FULL_SCALE, Form
from .rendering import Audio, Encoding, Segment, looks_ready, render
from .samples import quantize, resample
