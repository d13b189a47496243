"""Opus packets, decoded by the libopus that comes with PyAV.

It is called directly: through PyAV it gives only 48 kHz, at half the speed, and libsndfile's copy is slower still.
"""

import ctypes
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import batched, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from ...errors import DamageError
from ..recording import BLOCK, Form

RATE = 48000  # in which lengths and positions count
LONGEST_PACKET = 5760
_FRAME_SIZES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4  # by configuration
_LENGTHS = [_FRAME_SIZES[head >> 3] * (1, 2, 2, 0)[head & 3] for head in range(256)]  # 0 where the next byte counts
_LONG = 252  # from here on, the size of a frame takes two bytes


def length(packets: list[bytes]) -> int:
    """Their first bytes tell."""
    return sum([_LENGTHS[each[0]] or _FRAME_SIZES[each[0] >> 3] * (len(each) > 1 and each[1] & 63) for each in packets])


def decode(packets: Iterable[bytes], form: Form) -> Iterator[np.ndarray]:
    """Into blocks of floats."""
    library, (rate, channels, _) = _library(), form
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
    for head, run in groupby(packets, itemgetter(0)):
        for batch in batched(run, LONGEST_PACKET // _FRAME_SIZES[head >> 3], strict=False):
            frames = [packet[1:] for packet in batch]
            if head & 3 or max(sizes := [*map(len, frames)]) >= _LONG:
                yield from batch
            else:
                yield b"".join([bytes([head | 3, 128 | len(frames), *sizes[:-1]]), *frames])


@cache
def _library() -> ctypes.CDLL:
    """An extension module gives access to every library that it is linked with, even without being imported."""
    package = find_spec("av")
    assert package and package.origin
    return ctypes.CDLL(next(Path(package.origin).parent.glob("*.so")))
