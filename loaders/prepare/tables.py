"""Handling a split's table without a second copy of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

_BATCH = 1024


def reorder(tables: dict[str, pa.Table], name: str, order: np.ndarray | pa.Array) -> None:
    """A column at a time, which frees the old one unless someone else holds the table."""
    for number, field in enumerate(tables[name].schema):
        tables[name] = tables[name].set_column(number, field, tables[name].column(number).take(order))
        pa.default_memory_pool().release_unused()


def python_rows(*columns: pa.ChunkedArray) -> Iterator[Any]:
    """A tuple for each row, of which only a batch are Python objects at one time."""
    for first in range(0, len(columns[0]), _BATCH):
        yield from zip(*(column.slice(first, _BATCH).to_pylist() for column in columns), strict=True)


def spans(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Runs of rows with about `limit` bytes in each."""
    _, firsts = np.unique((np.cumsum(sizes) - sizes) // limit, return_index=True)
    return pairwise([*firsts.tolist(), len(sizes)])


def detached(rows: pa.Table) -> pa.Table:
    """A copy of a slice. Pickled as it is, the slice would take its whole table along."""
    return rows.take(np.arange(len(rows)))


@dataclass
class TaskRows:
    """A slice that is copied only when it is sent to a worker."""

    table: pa.Table

    def __getstate__(self) -> dict[str, pa.Table]:
        return {"table": detached(self.table)}
