"""Opus packets, decoded by the libopus that comes with PyAV.

It is called directly: through PyAV it gives only 48 kHz, at half the speed, and libsndfile's copy is slower still.
"""

import ctypes
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import batched, groupby
from pathlib import Path

import numpy as np

from ...errors import DamageError
from ..recording import BLOCK, Form

RATE = 48000  # in which lengths and positions count
LONGEST_PACKET = 5760
_FRAME_SIZES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4  # by configuration
_SHORT = 252  # bytes in a packet, up to which the size of its frame takes one byte


def length(packet: bytes) -> int:
    """Its first bytes tell."""
    code = packet[0] & 3
    return _FRAME_SIZES[packet[0] >> 3] * ((1, 2, 2)[code] if code < 3 else len(packet) > 1 and packet[1] & 63)


def decode(packets: Iterable[bytes], form: Form) -> Iterator[np.ndarray]:
    """Into blocks of floats."""
    import av

    library, (rate, channels, _) = _library(av.__file__), form
    state = ctypes.create_string_buffer(library.opus_decoder_get_size(channels))
    library.opus_decoder_init(state, rate, channels)
    count = 0
    for packet in _merged(packets):
        if not count:
            block = np.empty((BLOCK + LONGEST_PACKET, channels), np.float32)
            start = ctypes.c_float.from_buffer(block.data)
        out = ctypes.byref(start, count * block.strides[0])
        if (decoded := library.opus_decode_float(state, packet, len(packet), out, LONGEST_PACKET, 0)) <= 0:
            raise DamageError("it cannot be decoded (one of its packets is broken)")
        if (count := count + decoded) >= BLOCK:
            yield block[:count]
            count = 0
    if count:
        yield block[:count]


def _merged(packets: Iterable[bytes]) -> Iterator[bytes]:
    """The same frames in the fewest packets (RFC 6716, 3.2.5), since each call hands over the interpreter lock."""
    for (head, is_short), run in groupby(packets, lambda packet: (packet[0], len(packet) <= _SHORT)):
        if head & 3 or not is_short:
            yield from run
            continue
        for frames in batched((packet[1:] for packet in run), LONGEST_PACKET // _FRAME_SIZES[head >> 3], strict=False):
            yield b"".join((bytes((head | 3, 128 | len(frames), *map(len, frames[:-1]))), *frames))


@cache
def _library(package: str) -> ctypes.CDLL:
    """An extension module gives access to every library that it is linked with."""
    return ctypes.CDLL(next(Path(package).parent.glob("*.so")))
