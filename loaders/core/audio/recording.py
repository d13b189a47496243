"""What every codec opens a file as."""

import hashlib
from typing import NamedTuple

import numpy as np

from ..archives import File, KeptFile

FULL_SCALE = 32768
HEAD_SIZE = 1 << 16
_STEP = np.array(1 / FULL_SCALE, np.float32)


class Form(NamedTuple):
    rate: int
    channels: int = 1
    bits: int | None = 16  # None unless the samples are integers that we could have written so


class Recording:
    """Opening reads only the header."""

    file: File
    form: Form
    frames: int
    note: str | None = None

    def check(self) -> None:
        """Raises for damage that the header alone does not show."""

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        """Frames x channels: int16 where that is exact, or else float32 with a full scale of 1."""
        raise NotImplementedError

    def decode_into(self, out: np.ndarray) -> None:
        samples = self.read(0, self.frames)[:, 0]
        if out.dtype == samples.dtype:
            out[:] = samples
        else:
            np.multiply(samples, _STEP, out)

    def md5(self) -> bytes:
        """Of the samples."""
        return hashlib.md5(self.read(0, self.frames).data).digest()


def select(samples: np.ndarray, channel: int | None) -> np.ndarray:
    return samples if channel is None else samples[:, channel : channel + 1]


def view(file: File, start: int, size: int) -> bytes | memoryview:
    """Without a copy, where the file is in memory."""
    return memoryview(file.data)[start : start + size] if isinstance(file, KeptFile) else file.read(start, size)
