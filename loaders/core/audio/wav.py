"""WAV headers. libsndfile reads a cut-off file without complaint, so the sizes are checked here."""

import struct
from typing import NamedTuple

import numpy as np

from ..errors import DamageError

MAGIC = b"RIFF"
HEADER_SIZE = 44
_EXTENSIBLE, _PCM_GUID = 0xFFFE, bytes.fromhex("0100000000001000800000aa00389b71")
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put at least this much in the header


class Layout(NamedTuple):
    rate: int
    is_plain: bool  # mono 16-bit PCM
    start: int
    size: int


def layout(head: bytes | memoryview, file_size: int) -> Layout | None:
    """Where the samples lie, or None if `head` does not say."""
    position, form = 12, None
    while position + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, position)
        position += 8
        if name == b"fmt " and position + 16 <= len(head):
            form = struct.unpack_from("<HHI6xH", head, position)
            if form[0] == _EXTENSIBLE and head[position + 24 : position + 40] == _PCM_GUID:
                form = 1, *form[1:]
        elif name == b"data" and form:
            present = file_size - position
            if present < size < _UNKNOWN_SIZE:
                raise DamageError(f"the header promises {size} bytes of samples, but the file holds {present}")
            tag, channels, rate, bits = form
            return Layout(rate, (tag, channels, bits) == (1, 1, 16) and rate > 0, position, min(size, present))
        position += size + size % 2
    return None


def encode(samples: np.ndarray, rate: int) -> bytes:
    size = samples.nbytes
    fields = (MAGIC, size + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", size)
    return b"".join((struct.pack("<4sI8sIHHIIHH4sI", *fields), np.ascontiguousarray(samples, "<i2").data))
