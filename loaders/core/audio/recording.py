"""What every codec opens a file as."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..archives import Extent, File, KeptFile
from ..errors import DamageError
from .remarks import Remark
from .samples import checked_peak, join, little_endian, mix_down, store

BLOCK = 1 << 18  # frames that are decoded at a time
WINDOW = 1 << 20  # frames that are mixed and resampled at a time, counted from the start of a segment


class Form(NamedTuple):
    rate: int
    channels: int = 1
    bits: int | None = 16  # None unless the file holds integers, and holds them as we could have written them


form_of = lru_cache(Form)  # quicker than making one for each file


class Recording:
    """Samples come as frames x channels: int16 where that is exact, or else float32 with a full scale of 1.

    A subclass has `read` if any stretch can be had exactly, or else `blocks`.
    """

    file: File
    form: Form
    frames: int | None = None  # None where only decoding tells
    is_seekable = False
    remarks = Remark(0)
    follows_video = False  # set it to have the samples where a player puts them, if there is a picture

    def check(self) -> None:
        """Raises for whatever damage shows without decoding, and that opening did not look for."""

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        raise NotImplementedError

    def stretch(self, first: int, last: int, channel: int | None = None) -> Iterator[np.ndarray]:
        """In windows, so that a usual utterance comes in one piece."""
        for start in range(first, last, WINDOW):
            yield self.read(start, min(start + WINDOW, last), channel)

    def blocks(self) -> Iterator[np.ndarray]:
        """All of it, from the start."""
        frames = self.frames or 0
        return (self.read(first, min(first + BLOCK, frames)) for first in range(0, frames, BLOCK))

    def decode(self) -> np.ndarray:
        return join([*self.blocks()] or [np.empty((0, self.form.channels), np.int16)])

    def decode_into(self, out: np.ndarray) -> None:
        fill(out, self.decode())

    def survey(self) -> tuple[int, bool]:
        """The exact length, and whether it is found to be silent."""
        frames, highest = 0, 0.0
        for block in self.blocks():
            frames, highest = frames + len(block), max(highest, checked_peak(block))
        return frames, not highest

    def md5(self) -> bytes:
        """Of the samples, as FLAC defines it. Only for a form that has `bits`."""
        md5 = hashlib.md5()
        for block in self.blocks():
            md5.update(little_endian(block, self.form.bits or 16))
        return md5.digest()


def fill(out: np.ndarray, samples: np.ndarray) -> None:
    """`out` is channels x frames, or has one dimension and takes their mix."""
    if out.ndim > 1:
        store(out, samples.T)
    elif samples.shape[1] == 1:
        store(out, samples[:, 0])
    else:
        store(floats := np.empty(samples.shape, np.float32), samples)
        store(out, mix_down(floats)[0][:, 0])


def select(samples: np.ndarray, channel: int | None) -> np.ndarray:
    return samples if channel is None else samples[:, channel : channel + 1]


def held(data: bytes | memoryview, path: str = "") -> KeptFile:
    return KeptFile(path, len(data), data)  # type: ignore[arg-type]


def view(file: File, start: int, size: int) -> bytes | memoryview:
    """Without a copy, where the file is in memory."""
    return memoryview(file.data)[start : start + size] if isinstance(file, KeptFile) else file.read(start, size)


def part(file: File, start: int, size: int) -> File:
    """It is in memory if the file is."""
    if isinstance(file, KeptFile):
        return held(view(file, start, size), file.path)
    return Extent(file.path, size, file, start)


def check_length(promised: int, decoded: int) -> None:
    if decoded != promised:
        found = "the file holds more" if decoded > promised else f"only {decoded} can be read"
        raise DamageError(f"the header promises {promised} samples, but {found}")
