"""Shared memory that a worker lends to its parent again and again. Fresh pages would cost half as much as decoding.

A slab's first two bytes say whether the worker and the parent still refer to what it holds.
"""

import io
import math
import os
import pickle
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import reduce_storage

_WORKER, _PARENT = 0, 1
_HEADER = 64  # which keeps the rest aligned
_FEWEST_BYTES = 1 << 16  # less goes through the pipe
_MOST_SLABS = 32  # of one worker. A loop that keeps more gets fresh pages

_lenders = weakref.WeakValueDictionary[int, "Lender"]()


class Lender:
    """Each worker gets a copy. The original stays in the parent, and keeps all their slabs mapped."""

    def __init__(self) -> None:
        self._name, _lenders[id(self)] = id(self), self
        self.mapped: dict[tuple[int, int], torch.Tensor] = {}  # by the worker's process and the slab's number
        self._slabs: list[torch.Tensor] = []
        self._sent: set[int] = set()  # the numbers of those that the parent has mapped

    def empty(self, shape: tuple[int, ...]) -> np.ndarray:
        """If the transform returns it, it is not copied."""
        if (number := self._find_room(size := 4 * math.prod(shape))) is None:
            return np.empty(shape, np.float32)
        return _hold(self._slabs[number], size, _WORKER).view(np.float32).reshape(shape)

    def send(self, value: object) -> object:
        """Arrives as the value itself."""
        pickler = ForkingPickler(file := io.BytesIO())
        pickler.dispatch_table[torch.UntypedStorage] = self._reduce
        pickler.dump(value)
        return _Pickled(file.getvalue())

    def _reduce(self, storage: torch.UntypedStorage) -> tuple[Any, ...]:
        if storage.device.type != "cpu" or storage.is_shared():
            return reduce_storage(storage)
        data = torch.empty(0, dtype=torch.uint8).set_(storage)
        if len(data) < _FEWEST_BYTES:
            return _copy, (data.numpy().tobytes(),)
        if (number := self._find_holder(data)) is None:
            if (number := self._find_room(len(data))) is None:
                return reduce_storage(storage)
            self._slabs[number][_HEADER:][: len(data)] = data
        self._slabs[number][_PARENT] = 1
        slab = None if number in self._sent else self._slabs[number]
        self._sent.add(number)
        return _borrow, (self._name, (os.getpid(), number), slab, len(data))

    def _find_holder(self, data: torch.Tensor) -> int | None:
        for number, slab in enumerate(self._slabs):
            if slab.data_ptr() + _HEADER == data.data_ptr() and not slab[_PARENT]:
                return number
        return None

    def _find_room(self, size: int) -> int | None:
        """The smallest free slab that is large enough. If there is none, a new one takes the place of another."""
        free = sorted((len(slab), n) for n, slab in enumerate(self._slabs) if not slab.numpy()[:2].any())
        if fitting := [number for room, number in free if room >= _HEADER + size]:
            return fitting[0]
        if (number := free[-1][1] if free else len(self._slabs)) == _MOST_SLABS:
            return None
        storage = torch.UntypedStorage._new_shared(_HEADER + size + size // 8)
        self._slabs[number : number + 1] = [torch.empty(0, dtype=torch.uint8).set_(storage)]
        self._sent.discard(number)
        return number


class _Pickled(bytes):
    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


def _copy(data: bytes) -> torch.UntypedStorage:
    return torch.tensor(np.frombuffer(data, np.uint8), device="cpu").untyped_storage()


def _borrow(lender: int, key: tuple[int, int], slab: torch.Tensor | None, size: int) -> torch.UntypedStorage:
    slabs = _lenders[lender].mapped
    if slab is not None:
        slabs[key] = slab
    return torch.from_numpy(_hold(slabs[key], size, _PARENT)).untyped_storage()


def _hold(slab: torch.Tensor, size: int, holder: int) -> np.ndarray:
    """Its bytes, which are the holder's until no array or tensor refers to them."""
    pages = slab.numpy().data
    pages[holder], owner = 1, np.frombuffer(pages, np.uint8, size, _HEADER)
    weakref.finalize(owner, _release, pages, holder, os.getpid()).atexit = False
    return owner


def _release(pages: memoryview, holder: int, process: int) -> None:
    if os.getpid() == process:  # and not a fork of it
        pages[holder] = 0
