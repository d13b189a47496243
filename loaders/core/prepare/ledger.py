"""Looking pieces up by their keys, in the ledgers of all reels."""

from array import array
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..tables.paged import PagedTable


class Keys:
    """Which pieces there are."""

    def __init__(self, reels: Iterable[pa.Table]) -> None:
        keys = array("Q")
        for reel in reels:
            keys.frombytes(reel["key"].to_numpy().tobytes())
        self._rows = np.argsort(keys, kind="stable")
        self._keys = np.asarray(keys)[self._rows]

    def has(self, keys: np.ndarray) -> np.ndarray:
        return self._keys.searchsorted(keys, "right") > self._keys.searchsorted(keys)


class Ledger(Keys):
    """Also what is known of each."""

    def __init__(self, reels: Iterable[pa.Table]) -> None:
        self._table = PagedTable(reels)
        super().__init__(self._table.parts(["key"]))

    def entries(self, keys: np.ndarray) -> pa.Table:
        return self._table.take(self._rows[self._keys.searchsorted(keys)])
