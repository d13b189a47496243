"""Objects that wait for their turn, compressed and in a temporary file."""

import pickle
from collections.abc import Iterator
from typing import Any

from isal import isal_zlib

from .overflow import OverflowList


def squeeze(value: object) -> bytes:
    return isal_zlib.compress(pickle.dumps(value), 1)


def expand(data: bytes) -> Any:
    return pickle.loads(isal_zlib.decompress(data))


class SqueezedList[T]:
    """Of many small records. Larger batches pack tighter; smaller ones are quicker to read out of order."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._packed = OverflowList()
        self._tail: list[T] = []
        self._opened: tuple[int, list[T]] = -1, []

    def append(self, record: T) -> None:
        self._tail.append(record)
        if len(self._tail) == self._batch_size:
            self._packed.append(squeeze(self._tail))
            self._tail = []

    def batches(self) -> Iterator[list[T]]:
        return map(self._batch, range(len(self._packed) + bool(self._tail)))

    def __getitem__(self, position: int) -> T:
        number, inside = divmod(position, self._batch_size)
        if number != self._opened[0]:
            self._opened = number, self._batch(number)
        return self._opened[1][inside]

    def _batch(self, number: int) -> list[T]:
        return self._tail if number == len(self._packed) else expand(self._packed[number])
