"""Reading a few columns of a large table, without fetching or holding the rest."""

import mmap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DamageError
from ..storage import Folder
from .index import REMEDY, Sidecar

WHOLE_BYTES = 2 << 20  # a table up to this size is fetched at once, and checked against the index
_READERS = 8


def read_columns(folder: Folder, table: Sidecar, columns: Sequence[str]) -> Iterator[pa.Table]:
    """The table's rows, a group at a time. The file's checksum cannot vouch for parts of it, so check the values."""
    if table.size <= WHOLE_BYTES:
        yield pq.ParquetFile(pa.BufferReader(table.read(folder))).read(columns, use_threads=False)
        return

    def sparse_copy(start: int, end: int) -> pa.BufferReader:
        """The file with only these bytes present. Pages that are never touched take no memory."""
        copy = mmap.mmap(-1, table.size)
        copy[start:end] = folder.read(table.name, start, end - start)
        return pa.BufferReader(copy)

    def read_group(number: int) -> pa.Table:
        group = metadata.row_group(number)
        chunks = [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema in columns]
        starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
        end = max(start + chunk.total_compressed_size for start, chunk in zip(starts, chunks, strict=True))
        file = pq.ParquetFile(sparse_copy(min(starts), end), metadata=metadata, page_checksum_verification=True)
        return file.read_row_group(number, columns, use_threads=False).select(columns)

    try:
        footer = int.from_bytes(folder.read(table.name, table.size - 8, 4), "little") + 8
        metadata = pq.read_metadata(sparse_copy(max(0, table.size - footer), table.size))
        with ThreadPoolExecutor(_READERS) as pool:
            for first in range(0, metadata.num_row_groups, _READERS):
                yield from pool.map(read_group, range(first, min(first + _READERS, metadata.num_row_groups)))
    except pa.ArrowException, OSError, ValueError, LookupError:
        raise damaged_table(folder, table) from None
    pa.default_memory_pool().release_unused()  # or Arrow keeps 75 MB for threads that are gone


def as_array(numbers: pa.ChunkedArray) -> np.ndarray:
    """Not `to_numpy`, which imports pandas and so doubles the wait for a stream's first batch."""
    return np.from_dlpack(numbers.combine_chunks())


def damaged_table(folder: Folder, table: Sidecar) -> DamageError:
    return DamageError(f"{folder.locate(table.name)}: is damaged. {REMEDY}")
