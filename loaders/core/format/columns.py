"""Reading a few columns of a large table, without fetching or holding the rest."""

import mmap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DamageError
from ..spans import coalesce
from ..storage import Folder
from .files import REMEDY, Sidecar

WHOLE_BYTES = 2 << 20  # a table up to this size is fetched at once, and checked against the index
_LARGEST_HOLE = 256 << 10
_TAIL = 4096


class RowGroups:
    """A split's tables, some rows at a time. A file's checksum cannot vouch for parts of it, so check the values."""

    def __init__(self, folder: Folder, tables: Mapping[Sidecar, int]) -> None:
        """`tables` has the number of rows in each."""
        self.tables = tables
        edges = pairwise(accumulate(tables.values(), initial=0))
        self._files = [_File(folder, table, range(*ends)) for table, ends in zip(tables, edges, strict=True)]
        self.spans = [span for file in self._files for span in file.spans]  # of each group

    def schema(self) -> pa.Schema:
        return self._files[0].schema()

    def read(self, rows: range, columns: Sequence[str], needs_check: bool = True) -> pa.Table:
        """Rows of one table. The check costs a request, and makes sure that the file has not been replaced."""
        return next(file for file in self._files if rows.start in file.rows).read(rows, columns, needs_check)


class _File:
    def __init__(self, folder: Folder, table: Sidecar, rows: range) -> None:
        self._folder, self._sidecar, self.rows, self._metadata = folder, table, rows, None
        counts = [len(rows)]
        if table.size > WHOLE_BYTES:
            with self._reporting_damage():
                self._tail = self._read_tail()
                footer = int.from_bytes(self._tail[-8:-4], "little") + 8
                self._metadata = pq.read_metadata(self._sparse_copy([(max(0, table.size - footer), footer)]))
                counts = [self._metadata.row_group(n).num_rows for n in range(self._metadata.num_row_groups)]
        if sum(counts) != len(rows):
            raise damaged_table(folder, [table])
        self.spans = [range(first, end) for first, end in pairwise(accumulate(counts, initial=rows.start))]

    def schema(self) -> pa.Schema:
        with self._reporting_damage():
            return self._open([], []).schema_arrow

    def read(self, rows: range, columns: Sequence[str], needs_check: bool) -> pa.Table:
        groups = [n for n, span in enumerate(self.spans) if span.start < rows.stop and rows.start < span.stop]
        first, end = self.spans[groups[0]].start, self.spans[groups[-1]].stop
        with self._reporting_damage():
            file = self._open(groups, columns)
            if self._metadata and needs_check and self._read_tail() != self._tail:
                raise ValueError
            table = file.read_row_groups(groups if self._metadata else range(file.num_row_groups), columns, False)
            if len(table) != end - first:
                raise ValueError
            return table.select(columns).slice(rows.start - first, len(rows))

    def _open(self, groups: list[int], columns: Sequence[str]) -> pq.ParquetFile:
        """Only these groups and columns of it can be read."""
        if not self._metadata:
            return pq.ParquetFile(pa.BufferReader(self._sidecar.read(self._folder)))
        paths = tuple(f"{name}." for name in columns)  # a nested column has several chunks
        places = [
            (chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size)
            for group in map(self._metadata.row_group, groups)
            for chunk in map(group.column, range(group.num_columns))
            if f"{chunk.path_in_schema}.".startswith(paths)
        ]
        return pq.ParquetFile(self._sparse_copy(places), metadata=self._metadata, page_checksum_verification=True)

    def _read_tail(self) -> bytes:
        size = min(_TAIL, self._sidecar.size)
        return self._folder.read(self._sidecar.name, self._sidecar.size - size, size)

    def _sparse_copy(self, places: list[tuple[int, int]]) -> pa.BufferReader:
        """The file with only these starts and sizes present. Pages that are never touched take no memory."""
        copy = mmap.mmap(-1, self._sidecar.size)
        for name, start, end, _ in coalesce(places, lambda place: (self._sidecar.name, *place), _LARGEST_HOLE):
            copy[start:end] = self._folder.read(name, start, min(end, self._sidecar.size) - start)
        return pa.BufferReader(copy)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException, OSError, ValueError, LookupError:
            raise damaged_table(self._folder, [self._sidecar]) from None


def as_array(numbers: pa.ChunkedArray) -> np.ndarray:
    """Not `to_numpy`, which imports pandas and so doubles the wait for a stream's first batch."""
    return np.from_dlpack(numbers.combine_chunks())


def damaged_table(folder: Folder, tables: Collection[Sidecar]) -> DamageError:
    """One of these is."""
    others = ", or else a table that was appended to it" if len(tables) > 1 else ""
    return DamageError(f"{folder.locate(next(iter(tables)).name)}: is damaged{others}. {REMEDY}")
