"""Samples that lie in a file as they are, and need no decoder."""

from dataclasses import dataclass

import numpy as np

from ...archives import File
from ..recording import Form, Recording, select, view

_RAW_FORM = Form(16000)


@dataclass
class Pcm(Recording):
    file: File
    form: Form
    frames: int
    start: int
    table: np.ndarray | None = None  # from 8-bit codes to samples
    note: str | None = None

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        dtype = np.dtype("<i2" if self.table is None else "u1")
        width = dtype.itemsize * self.form.channels
        data = view(self.file, self.start + first * width, (last - first) * width)
        stored = select(np.frombuffer(data, dtype).reshape(-1, self.form.channels), channel)
        return stored if self.table is None else self.table.take(stored, mode="wrap")


def open(file: File) -> Pcm:
    """Headerless: mono, 16 bits, little-endian."""
    note = "files whose spare last byte was dropped" if file.size % 2 else None
    return Pcm(file, _RAW_FORM, file.size // 2, 0, note=note)
