"""Telling new keys from repeated ones, at 8 bytes for each."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np


class KeySet:
    """It keeps only hashes. Among ten million keys, two share one in about three runs of a million."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []  # each sorted, and less than half as long as the one before

    def add(self, keys: Sequence[Hashable]) -> list[bool]:
        """Whether each is new."""
        hashes, firsts = np.unique(np.fromiter(map(hash, keys), np.int64).view(np.uint64), return_index=True)
        is_new = np.zeros(len(keys), bool)
        is_new[firsts] = np.all([lacks(run, hashes) for run in self._runs], axis=0)
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            (hashes := np.concatenate([self._runs.pop(), hashes])).sort(kind="stable")
        self._runs.append(hashes)
        return is_new.tolist()


def lacks(sorted_keys: np.ndarray, keys: Any) -> np.ndarray:
    keys = np.asarray(keys, np.uint64)
    return sorted_keys.searchsorted(keys, "right") == sorted_keys.searchsorted(keys)
