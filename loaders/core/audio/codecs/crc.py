"""FLAC's frame checksums, all at once and without finding the frames.

Read as a polynomial over bits, a frame with its CRC-16 is a multiple of x^15 + x + 1, and so is any run of frames.
Squaring shows that x^15s + x^s + 1 is a multiple too, for each power of two s. So the front of the data can be folded
onto what lies 14s and 15s further on, and the remainder stays the same.
"""

from collections.abc import Iterator

import numpy as np

_PERIOD = 2**15 - 1  # bytes this far apart add the same to the remainder
_STEPS = (1024, 512, 256, 256, 128, 64)  # in bytes. What they leave is folded faster as an integer


def _byte_folds() -> Iterator[tuple[slice, slice, slice]]:
    """The front, and the two stretches that it is folded onto."""
    start = 0
    for step in _STEPS:
        end = start + 14 * step
        yield slice(start, end), slice(end, end + 14 * step), slice(end + step, end + 15 * step)
        start = end


def _bit_folds() -> Iterator[tuple[int, int, int]]:
    """The step, how many bits lie behind the front, and their mask."""
    length = 8 * (_PERIOD - 14 * sum(_STEPS))
    while length > 15:
        step = 1 << ((length - 1) // 15).bit_length() - 1
        yield step, 15 * step, (1 << 15 * step) - 1
        length = max(15 * step, length - 14 * step)


_BYTE_FOLDS, _BIT_FOLDS = list(_byte_folds()), list(_bit_folds())


def frames_are_intact(frames: memoryview) -> bool:
    """Never true after one flipped bit, and once in 32,768 times after other damage."""
    data = np.frombuffer(frames, np.uint8)
    rows, rest = divmod(len(data), _PERIOD)
    folded = np.bitwise_xor.reduce(data[: rows * _PERIOD].reshape(rows, _PERIOD))
    start = folded[:rest]
    start ^= data[rows * _PERIOD :]
    for its_front, its_near, its_far in _BYTE_FOLDS:
        front, near, far = folded[its_front], folded[its_near], folded[its_far]
        near ^= front
        far ^= front
    bits = int.from_bytes(folded[its_front.stop :].data)
    for step, behind, mask in _BIT_FOLDS:
        high = bits >> behind
        bits = bits & mask ^ high ^ high << step
    return not bits
