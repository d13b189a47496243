"""Samples that lie in a file as they are, and need no decoder."""

from dataclasses import dataclass

import numpy as np
from miniaudio import ffi, lib

from ...archives import File
from ...errors import DataError
from ..recording import Form, Recording, fill, select, view
from ..remarks import Remark

_SAMPLE, _CODE, _FLOAT = np.dtype("<i2"), np.dtype("u1"), np.dtype("f4")


@dataclass
class Pcm(Recording):
    """Little-endian and 16 bits wide, or else the 8-bit codes of a `table`."""

    file: File
    form: Form
    start: int
    frames: int = 0
    table: np.ndarray | None = None
    remarks: Remark = Recording.remarks
    is_seekable = True

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        dtype = _SAMPLE if self.table is None else _CODE
        width = dtype.itemsize * self.form.channels
        data = view(self.file, self.start + first * width, (last - first) * width)
        stored = select(np.ndarray((last - first, self.form.channels), dtype, data), channel)
        return stored if self.table is None else self.table.take(stored, mode="wrap")

    def decode_into(self, out: np.ndarray) -> None:
        """Streaming WAV is little more than the first case, for which NumPy would take half as long again."""
        if self.form.channels == 1 and self.table is None and out.dtype == _FLOAT and out.size == self.frames:
            samples = ffi.from_buffer(view(self.file, self.start, 2 * self.frames))
            lib.ma_pcm_convert(
                ffi.from_buffer(out), lib.ma_format_f32, samples, lib.ma_format_s16, len(samples) // 2, 0
            )
        else:
            fill(out, self.read(0, self.frames))


def is_headerless(file: File) -> bool:
    """By its name, since samples can look like anything."""
    return file.path[-4:].lower() in (".pcm", ".raw") and file.read(8, 8) != b"WAVEfmt "


def open(file: File, rate: int | None) -> Pcm:
    if not rate:
        raise DataError(
            f"{file.path}: has no header, so its rate is unknown. If it is mono, 16-bit, little-endian PCM, "
            "give its rate with --set raw_rate=HZ."
        )
    return Pcm(
        file, Form(rate, 1, None), 0, file.size // 2, remarks=Remark.SPARE_BYTE if file.size % 2 else Pcm.remarks
    )
