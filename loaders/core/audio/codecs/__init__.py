"""The table of codecs: how each encoding is recognised, opened and written."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ...archives import File
from ..recording import Form, Recording
from . import flac, pcm, sndfile, sphere, wav

type AudioFormat = Literal["flac", "wav"]


class Codec(NamedTuple):
    name: str  # also the extension of its files
    magic: bytes
    open: Callable[[File], Recording]
    write: Callable[[np.ndarray, Form], bytes] | None = None
    media_type: str = "application/octet-stream"
    size: Callable[[int, Form], int | None] = lambda frames, form: None


CODECS = {
    codec.name: codec
    for codec in (
        Codec("flac", flac.MAGIC, flac.open, flac.write, "audio/flac"),
        Codec("wav", wav.MAGIC, wav.open, wav.write, "audio/wav", wav.size),
        Codec("sph", sphere.MAGIC, sphere.open),
        Codec("audio", b"", sndfile.Sndfile),
        Codec("pcm", b"", pcm.open),
    )
}
AUDIO_FORMATS = tuple(name for name, codec in CODECS.items() if codec.write)


def codec_of(data: bytes | memoryview) -> Codec:
    return next(codec for codec in CODECS.values() if data[: len(codec.magic)] == codec.magic)


def codec_of_name(path: str) -> Codec | None:
    return CODECS.get(path.rpartition(".")[2].lower())


def codec_of_file(file: File) -> Codec:
    """Only headerless audio is known by its name."""
    return CODECS["pcm"] if codec_of_name(file.path) is CODECS["pcm"] else codec_of(file.read(0, 8))
