"""The table of codecs: how each encoding is recognised, opened and written."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...archives import File
from ..recording import Form, Recording, held, part
from . import containers, flac, mp3, ogg, opus, sphere, wav
from .ffmpeg import Ffmpeg
from .tags import behind_tags


class Codec(NamedTuple):
    name: str  # also the extension of its files
    signature: bytes  # a pattern for their first bytes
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
        Codec("flac", b"fLaC", flac.open, flac.write, most_channels=8),
        Codec("wav", b"RIF[FX]....WAVE|RF64|BW64", wav.open, wav.write, wav.size),
        Codec("opus", b"OggS.{24}OpusHead", opus.open, opus.write, rates=opus.RATES, bitrate=32000),
        Codec("ogg", b"OggS", ogg.open),
        Codec("aac", b"\xff[\xf0\xf1\xf8\xf9]", Ffmpeg),
        Codec("mp3", b"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]", mp3.open),
        Codec("m4a", b"....(?:ftyp|moov|mdat|wide)", containers.open_mp4),
        Codec("webm", b"\x1aE\xdf\xa3.{,48}webm", containers.open_matroska),
        Codec("mkv", b"\x1aE\xdf\xa3", containers.open_matroska),
        Codec("sph", b"NIST_1A", sphere.open),
        Codec("w64", b"riff", wav.open),
        Codec("aiff", b"FORM....AIF[FC]", containers.open_aiff),
        Codec("caf", b"caff", containers.open_caf),
        Codec("au", rb"\.snd|dns\.", containers.open_au),
    )
}
OTHER = Codec("audio", b"", containers.open_any)
_ALIASES = {"mp4": "m4a", "m4b": "m4a", "mov": "m4a", "oga": "ogg", "mka": "mkv", "aif": "aiff", "aifc": "aiff"}
_ALL = (*CODECS.values(), OTHER)
_SIGNATURES = re.compile(b"|".join(b"(%s)" % codec.signature for codec in _ALL), re.DOTALL)


def open_file(file: File) -> tuple[Codec, Recording]:
    if (codec := _codec_of_head(file.read(0, 64))) is not OTHER or not (start := behind_tags(file)):
        return codec, codec.open(file)
    codec, recording = open_file(part(file, min(start, file.size), max(0, file.size - start)))
    recording.form = recording.form._replace(bits=None)  # we write no tags
    return codec, recording


def codec_of(data: bytes | memoryview) -> Codec:
    codec = _codec_of_head(data)
    return _codec_of_head(data[behind_tags(held(data)) :]) if codec is OTHER else codec


def codec_of_name(path: str) -> Codec | None:
    extension = path.rpartition(".")[2].lower()
    return CODECS.get(_ALIASES.get(extension, extension))


def _codec_of_head(head: bytes | memoryview) -> Codec:
    match = _SIGNATURES.match(head)
    assert match and match.lastindex
    return _ALL[match.lastindex - 1]
