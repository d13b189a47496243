"""WAV. libsndfile reads a cut-off file without complaint, so the sizes are checked here."""

import struct

import numpy as np

from ...archives import File
from ...errors import DamageError
from ..recording import Form, Recording
from .pcm import Pcm
from .sndfile import Sndfile

MAGIC = b"RIFF"
HEADER_SIZE = 44
_EXTENSIBLE, _PCM_GUID = 0xFFFE, bytes.fromhex("0100000000001000800000aa00389b71")
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put at least this much in the header


def open(file: File) -> Recording:
    position, form = 12, None
    while position + 8 <= file.size:
        name, size = struct.unpack("<4sI", file.read(position, 8))
        position += 8
        if name == b"fmt " and len(fields := file.read(position, 40)) >= 16:
            tag, channels, rate, bits = struct.unpack_from("<HHI6xH", fields)
            is_pcm = tag == 1 or (tag == _EXTENSIBLE and fields[24:] == _PCM_GUID)
            form = Form(rate) if is_pcm and (channels, bits) == (1, 16) and rate else None
        elif name == b"data":
            present = file.size - position
            if present < size < _UNKNOWN_SIZE:
                raise DamageError(f"the header promises {size} bytes of samples, but the file holds {present}")
            return Pcm(file, form, min(size, present) // 2, position) if form else Sndfile(file)
        position += size + size % 2
    return Sndfile(file)


def write(samples: np.ndarray, form: Form) -> bytes:
    size = samples.nbytes
    fields = (MAGIC, size + 36, b"WAVEfmt ", 16, 1, 1, form.rate, 2 * form.rate, 2, 16, b"data", size)
    return b"".join((struct.pack("<4sI8sIHHIIHH4sI", *fields), np.ascontiguousarray(samples, "<i2").data))


def size(frames: int, form: Form) -> int:
    return HEADER_SIZE + 2 * frames


def encode(samples: np.ndarray, rate: int) -> bytes:
    return write(samples, Form(rate))
