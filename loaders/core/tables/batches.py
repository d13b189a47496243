"""Cutting tables into pieces of the size that a job needs."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

_BATCH = 1024


def in_batches(parts: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Each but the last has exactly `size` rows."""
    held: list[pa.Table] = []
    for part in parts:
        rows = pa.concat_tables([*held, part])
        whole = len(rows) - len(rows) % size
        yield from (rows.slice(first, size) for first in range(0, whole, size))
        held = [rows[whole:]] if whole < len(rows) else []
    yield from held


def python_rows(*columns: pa.ChunkedArray) -> Iterator[Any]:
    """A tuple for each row, of which only a batch are Python objects at one time."""
    for first in range(0, len(columns[0]), _BATCH):
        yield from zip(*(column.slice(first, _BATCH).to_pylist() for column in columns), strict=True)


def spans(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Runs of rows with about `limit` bytes in each."""
    _, firsts = np.unique((np.cumsum(sizes) - sizes) // limit, return_index=True)
    return pairwise([*firsts.tolist(), len(sizes)])
