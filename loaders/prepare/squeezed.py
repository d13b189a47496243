"""Objects that wait for their turn, in a twentieth of their memory."""

import pickle
from typing import Generic, TypeVar

from isal import isal_zlib

T = TypeVar("T")


class Squeezed(Generic[T]):
    def __init__(self, value: T) -> None:
        self._data = isal_zlib.compress(pickle.dumps(value), 1)

    def expand(self) -> T:
        return pickle.loads(isal_zlib.decompress(self._data))
