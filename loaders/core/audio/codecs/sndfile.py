"""What libsndfile reads rightly."""

from typing import Any

import numpy as np
import soundfile

from ...archives import File
from ..recording import Form, Recording, check_length, select
from .reader import Reader

_EXACT = ("PCM_16", "ULAW", "ALAW")  # in int16
_SEEKABLE = ("PCM_", "ULAW", "ALAW", "FLOAT", "DOUBLE")  # in other codings it can land beside the mark, or not seek


class Sound(soundfile.SoundFile):
    __setattr__ = object.__setattr__  # its own looks for the names of tags, and so holds the interpreter lock longer

    def seekable(self) -> bool:
        """Or soundfile would seek after each read or write, which takes time and upsets a lossy decoder."""
        return False


class Sndfile(Recording):
    frames: int

    def __init__(self, file: File, bits: int | None = None, **raw: Any) -> None:
        """`raw` describes a file without a header, in soundfile's terms."""
        self.file, self._raw = file, raw
        self._open()
        self.form, self.frames = Form(self._sound.samplerate, self._sound.channels, bits), self._sound.frames
        self.is_seekable = self._sound.subtype.startswith(_SEEKABLE)

    def _open(self) -> None:
        self._reader, self._position = Reader(self.file, soundfile.SoundFileError), 0
        with self._reader.errors():
            self._sound = Sound(self._reader, **self._raw)
        self._dtype = "int16" if self._sound.subtype in _EXACT else "float32"

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        if first < self._position and not self.is_seekable:
            self._open()
        with self._reader.errors():
            if first != self._position:
                self._sound.seek(first)
            self._position = self.frames + 1  # unknown, if reading fails
            block = self._sound.read(last - first, self._dtype, always_2d=True)
        self._position = first + len(block)
        if self._position < last:
            check_length(self.frames, self._position)
        return select(block, channel)
