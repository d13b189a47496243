"""Large buffers straight from the system. Through malloc and many threads, they left 200 MB of holes in the heap."""

import math
import mmap
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

_HUGE_PAGE = 2 << 20


class Recycler:
    """Gives out the memory of batches that are no longer referred to. Fresh pages cost more than decoding WAV."""

    def __init__(self, most_idle: int) -> None:
        self._free: deque[mmap.mmap] = deque(maxlen=most_idle)
        self._largest = 0

    def empty(self, shape: tuple[int, ...]) -> np.ndarray:
        if (size := 4 * math.prod(shape)) < _HUGE_PAGE:
            return np.empty(shape, np.float32)
        try:
            pages = self._free.pop()
        except IndexError:
            pages = None
        if pages is None or len(pages) < size:
            self._largest = max(self._largest, size + -size % _HUGE_PAGE)  # pages never touched take no memory
            pages = _allocate(self._largest)
        owner = np.frombuffer(pages, np.float32, size // 4)  # every view and tensor of it keeps this alive
        weakref.finalize(owner, self._free.append, pages).atexit = False
        return owner.reshape(shape)


def pack(samples: Mapping[int, bytes | memoryview]) -> dict[int, memoryview]:
    """Copies that lie end to end, which lets go of whatever was fetched between them."""
    room, packed = memoryview(_allocate(1 + sum(map(len, samples.values())))), {}
    for key, sample in samples.items():
        packed[key], room = room[: len(sample)], room[len(sample) :]
        packed[key][:] = sample
    return packed


def _allocate(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only Linux has huge pages, and not every build
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages
