"""Reading a few columns of a large table, without fetching or holding the rest."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DamageError
from ..spans import coalesce
from ..storage import Folder
from .index import REMEDY, Sidecar, Split

WHOLE_BYTES = 2 << 20  # a table up to this size is fetched at once, and checked against the index
_LARGEST_HOLE = 256 << 10


class RowGroups:
    """A split's table, a group of rows at a time. The file's checksum cannot vouch for parts, so check the values."""

    def __init__(self, folder: Folder, split: Split) -> None:
        self._folder, self._table, self._metadata = folder, split.table, None
        counts, size = [split.utterances], split.table.size
        if size > WHOLE_BYTES:
            with self._reporting_damage():
                footer = int.from_bytes(folder.read(split.table.name, size - 8, 4), "little") + 8
                self._metadata = pq.read_metadata(self._sparse_copy([(max(0, size - footer), footer)]))
                counts = [self._metadata.row_group(n).num_rows for n in range(self._metadata.num_row_groups)]
        if sum(counts) != split.utterances:
            raise damaged_table(folder, split.table)
        self.rows = [range(first, end) for first, end in pairwise(accumulate(counts, initial=0))]  # of each group

    def read(self, number: int, columns: Sequence[str]) -> pa.Table:
        with self._reporting_damage():
            if self._metadata:
                group = self._metadata.row_group(number)
                chunks = [
                    chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema in columns
                ]
                places = [(c.dictionary_page_offset or c.data_page_offset, c.total_compressed_size) for c in chunks]
                file = pq.ParquetFile(
                    self._sparse_copy(places), metadata=self._metadata, page_checksum_verification=True
                )
                rows = file.read_row_group(number, columns, use_threads=False)
            else:
                rows = pq.ParquetFile(pa.BufferReader(self._table.read(self._folder))).read(columns, use_threads=False)
            if len(rows) != len(self.rows[number]):
                raise ValueError
            return rows.select(columns)

    def _sparse_copy(self, places: list[tuple[int, int]]) -> pa.BufferReader:
        """The file with only these starts and sizes present. Pages that are never touched take no memory."""
        copy = mmap.mmap(-1, self._table.size)
        for name, start, end, _ in coalesce(places, lambda place: (self._table.name, *place), _LARGEST_HOLE):
            copy[start:end] = self._folder.read(name, start, min(end, self._table.size) - start)
        return pa.BufferReader(copy)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException, OSError, ValueError, LookupError:
            raise damaged_table(self._folder, self._table) from None


def as_array(numbers: pa.ChunkedArray) -> np.ndarray:
    """Not `to_numpy`, which imports pandas and so doubles the wait for a stream's first batch."""
    return np.from_dlpack(numbers.combine_chunks())


def damaged_table(folder: Folder, table: Sidecar) -> DamageError:
    return DamageError(f"{folder.locate(table.name)}: is damaged. {REMEDY}")
