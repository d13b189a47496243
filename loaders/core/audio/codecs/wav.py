"""WAV, and its kin RIFX, RF64 and Wave64."""

import struct

import numpy as np

from ...archives import File
from ..recording import Form, Recording, form_of, part
from ..samples import little_endian
from .chunks import Framing, chunks, size_of_samples
from .containers import open_any
from .ffmpeg import Ffmpeg
from .pcm import Pcm
from .sndfile import Sndfile

_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")  # the shortest, which we and most others write
_RIFF = Framing(12, "<4sI", 2)
_FRAMINGS = {b"RIFX": Framing(12, ">4sI", 2), b"riff": Framing(40, "<16sQ", 8, counts_header=True)}
_PCM, _FLOAT, _A_LAW, _MU_LAW, _MP2, _MP3, _EXTENSIBLE = 1, 3, 6, 7, 0x50, 0x55, 0xFFFE
_SUBTYPES = {(_PCM, 8): "PCM_U8", (_A_LAW, 8): "ALAW", (_MU_LAW, 8): "ULAW", (_FLOAT, 32): "FLOAT"}
_SUBTYPES |= {(_FLOAT, 64): "DOUBLE"} | {(_PCM, bits): f"PCM_{bits}" for bits in (16, 24, 32)}


def open(file: File) -> Recording:
    """Walking the chunks would take as long as streaming a usual file does."""
    if (size := file.size - _HEADER.size) > 0:
        _, _, _, length, tag, channels, rate, _, _, bits, name, promised = _HEADER.unpack(file.read(0, _HEADER.size))
        if (length, tag, channels, bits, name, promised) == (16, _PCM, 1, 16, b"data", size):
            return Pcm(file, form_of(rate), _HEADER.size, size // 2)
    return _open_chunked(file)


def _open_chunked(file: File) -> Recording:
    framing = _FRAMINGS.get(magic := bytes(file.read(0, 4)), _RIFF)
    order, fields, long_size = framing.header[0], b"", None
    for name, start, promised in chunks(file, framing):
        if name == b"fmt ":
            fields = file.read(start, min(promised, 40))
        elif name == b"ds64":
            long_size = int.from_bytes(file.read(start + 8, 8), "little")
        elif name == b"data" and len(fields) >= 16:
            break
    else:
        return _open_other(file, int.from_bytes(fields[:2], "little"))
    size = size_of_samples(file, start, long_size if long_size and promised == 0xFFFFFFFF else promised, framing)
    tag, channels, rate, width, bits = struct.unpack_from(order + "HHI4xHH", fields)
    if tag == _EXTENSIBLE and len(fields) >= 28:
        (tag,) = struct.unpack_from(order + "I", fields, 24)
    subtype = _SUBTYPES.get((tag, bits))
    if not subtype or not 0 < rate < 1 << 31 or not channels or (bits > 16 and width != channels * bits // 8):
        return _open_other(file, tag)
    is_plain = magic == b"RIFF" and tag == _PCM and bits in (16, 24) and promised > 0
    form = Form(rate, channels, bits if is_plain else None)
    if (subtype, order) == ("PCM_16", "<"):
        return Pcm(file, form, start, size // (2 * channels))
    # Only the samples, since libsndfile believes a size that was never filled in.
    raw = {"format": "RAW", "subtype": subtype, "endian": "LITTLE" if order == "<" else "BIG"}
    return Sndfile(part(file, start, size), form.bits, samplerate=rate, channels=channels, **raw)


def _open_other(file: File, tag: int) -> Recording:
    """libsndfile's MP3 decoder guesses the length, and prints to standard error."""
    return Ffmpeg(file) if tag in (_MP2, _MP3) else open_any(file)


def write(samples: np.ndarray, form: Form, bitrate: int = 0) -> bytes:
    rate, channels, bits = form.rate, form.channels, form.bits or 16
    data, width = little_endian(samples, bits), channels * bits // 8
    padding = bytes(data.nbytes % 2)
    fields = _PCM, channels, rate, rate * width, width, bits
    head = _HEADER.pack(b"RIFF", size(len(samples), form) - 8, b"WAVEfmt ", 16, *fields, b"data", data.nbytes)
    return b"".join((head, data, padding))


def size(frames: int, form: Form) -> int:
    samples = frames * form.channels * (form.bits or 16) // 8
    return _HEADER.size + samples + samples % 2
