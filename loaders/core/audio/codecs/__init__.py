"""The table of codecs: how each encoding is recognised, opened and written."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...archives import File
from ..recording import Form, Recording, held
from . import containers, flac, mp3, ogg, opus, sphere, wav
from .ffmpeg import Ffmpeg
from .tags import behind_tags


class Codec(NamedTuple):
    name: str  # also the extension of its files
    signature: bytes  # a pattern for their first bytes
    media_type: str
    open: Callable[[File], Recording]
    write: Callable[[np.ndarray, Form, int], bytes] | None = None  # takes what `quantize` gives, and a bitrate
    size: Callable[[int, Form], int] | None = None  # of what is written, where the length tells it
    most_channels: int = 255
    rates: tuple[int, ...] = ()  # where it cannot write them all
    bitrate: int = 0  # the default of a lossy one

    def encode(self, samples: np.ndarray, form: Form, bitrate: int = 0) -> bytes:
        assert self.write
        return self.write(samples, form, bitrate or self.bitrate)


CODECS = {
    codec.name: codec
    for codec in (
        Codec("flac", b"fLaC", "audio/flac", flac.open, flac.write, most_channels=8),
        Codec("wav", b"RIF[FX]....WAVE|RF64|BW64", "audio/wav", wav.open, wav.write, wav.size),
        Codec("opus", b"OggS.{24}OpusHead", "audio/ogg", ogg.open, opus.write, rates=opus.RATES, bitrate=32000),
        Codec("ogg", b"OggS", "audio/ogg", ogg.open),
        Codec("aac", b"\xff[\xf0\xf1\xf8\xf9]", "audio/aac", Ffmpeg),
        Codec("mp3", b"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]", "audio/mpeg", mp3.open),
        Codec("m4a", b"....(?:ftyp|moov|mdat|wide)", "audio/mp4", containers.open_mp4),
        Codec("webm", b"\x1aE\xdf\xa3.{,48}webm", "audio/webm", containers.open_matroska),
        Codec("mkv", b"\x1aE\xdf\xa3", "video/x-matroska", containers.open_matroska),
        Codec("sph", b"NIST_1A", "audio/x-nist", sphere.open),
        Codec("w64", b"riff", "audio/x-w64", wav.open),
        Codec("aiff", b"FORM....AIF[FC]", "audio/aiff", containers.open_aiff),
        Codec("caf", b"caff", "audio/x-caf", containers.open_caf),
        Codec("au", rb"\.snd|dns\.", "audio/basic", containers.open_au),
    )
}
OTHER = Codec("audio", b"", "application/octet-stream", containers.open_any)
_ALIASES = {"mp4": "m4a", "m4b": "m4a", "mov": "m4a", "oga": "ogg", "mka": "mkv", "aif": "aiff", "aifc": "aiff"}
_ALL = (*CODECS.values(), OTHER)
_SIGNATURES = re.compile(b"|".join(b"(%s)" % codec.signature for codec in _ALL), re.DOTALL)


def codec_of_file(file: File) -> Codec:
    match = _SIGNATURES.match(file.read(behind_tags(file), 64))
    assert match and match.lastindex
    return _ALL[match.lastindex - 1]


def codec_of(data: bytes | memoryview) -> Codec:
    return codec_of_file(held(data))


def codec_of_name(path: str) -> Codec | None:
    extension = path.rpartition(".")[2].lower()
    return CODECS.get(_ALIASES.get(extension, extension))
