"""FLAC's frame checksums, all at once and without finding the frames.

Read as a polynomial over bits, a frame with its CRC-16 is a multiple of x^15 + x + 1, and so is any run of frames.
"""

from functools import cache

import numpy as np

_DEGREE = 15
_PERIOD = 2**_DEGREE - 1  # bytes this far apart add the same to the remainder


def frames_are_intact(frames: memoryview) -> bool:
    """Never true after one flipped bit, and once in 32,768 times after other damage."""
    data, folded = np.frombuffer(frames, np.uint8), np.zeros(_PERIOD + 1, np.uint8)
    rows, rest = divmod(len(data), _PERIOD)
    np.bitwise_xor.reduce(data[: len(data) - rest].reshape(rows, _PERIOD), out=folded[:-1])
    folded[:rest] ^= data[len(data) - rest :]
    sums = np.bitwise_xor.reduce(_masks() & folded.view(np.uint64), axis=1)
    return not any(word.bit_count() % 2 for word in sums.tolist())


@cache
def _masks() -> np.ndarray:
    """Each row picks out bits whose sum is even in every multiple. Together they leave nothing else."""
    bits = [1] * _DEGREE
    while len(bits) < _PERIOD:
        bits.append(bits[-_DEGREE] ^ bits[-1])
    mask = np.packbits(np.tile(np.array(bits, np.uint8), 9))
    return np.stack([mask[shift : shift + _PERIOD + 1] for shift in range(_DEGREE)]).view(np.uint64)
