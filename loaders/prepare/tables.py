"""Handling a split's table without a second copy of it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa


def reorder(tables: dict[str, pa.Table], name: str, order: np.ndarray | pa.Array) -> None:
    """A column at a time, which frees the old one unless someone else holds the table."""
    for number, field in enumerate(tables[name].schema):
        tables[name] = tables[name].set_column(number, field, tables[name].column(number).take(order))
        pa.default_memory_pool().release_unused()


@dataclass
class TaskRows:
    """A slice of a table, for a task. Pickled as it is, a slice would take the whole table along."""

    table: pa.Table

    def __getstate__(self) -> dict[str, pa.Table]:
        return {"table": self.table.take(np.arange(len(self.table)))}
