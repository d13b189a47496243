"""FLAC's frame checksums, all at once and without finding the frames.

Read as a polynomial over bits, a frame with its CRC-16 is a multiple of x^15 + x + 1, and so is any run of frames.
Squaring shows that x^15s + x^s + 1 is a multiple too, for each power of two s. So the front of the data can be folded
onto what lies 14s and 15s further on, and the remainder stays the same.
"""

import numpy as np

_PERIOD = 2**15 - 1  # bytes this far apart add the same to the remainder
_STEPS = (1024, 512, 256, 256, 128)  # in bytes


def frames_are_intact(frames: memoryview) -> bool:
    """Never true after one flipped bit, and once in 32,768 times after other damage."""
    data = np.frombuffer(frames, np.uint8)
    rows, rest = divmod(len(data), _PERIOD)
    folded = np.bitwise_xor.reduce(data[: len(data) - rest].reshape(rows, _PERIOD))
    folded[:rest] ^= data[len(data) - rest :]
    for step in _STEPS:
        front = folded[: (size := 14 * step)]
        for start in (14 * step, 15 * step):
            back = folded[start : start + size]
            back ^= front
        folded = folded[size:]
    return not _remainder(int.from_bytes(folded.data))


def _remainder(bits: int) -> int:
    """The same folding on an integer, which is quicker once the data is short."""
    while (length := bits.bit_length()) > 15:
        step = 1 << ((length - 1) // 15).bit_length() - 1
        front = bits >> 15 * step
        bits ^= front << 15 * step ^ front << step ^ front
    return bits
