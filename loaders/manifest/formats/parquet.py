"""Parquet files. Audio that they hold themselves, as on the Hub, is left unread until a worker needs it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from os.path import splitext
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...core.archives import File, LooseFile
from ...core.corpus import columns_called
from ...core.errors import DamageError
from ...core.storage import Cursor
from ..document import Document, Record
from ..listed import ListedUtterance
from .columns import AUDIO_NAMES, Dialect
from .table import read_table

_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_BROKEN = "is cut off, or is not a Parquet file"


@dataclass(slots=True, eq=False)
class Cell(File):
    """Its `size` is only the mean of its row group, since the true one would take reading all the audio twice."""

    table: LooseFile
    column: str
    group: int
    row: int

    @property
    def stamp(self) -> str:
        return self.table.stamp

    @property
    def place(self) -> tuple[str, int]:
        return self.table.path, self.group << 32 | self.row

    @property
    def is_seekable(self) -> bool:
        return False

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        return _cells(self.table, self.column, self.group)[self.row].as_py()[start:][:size]

    def open(self, buffer_size: int = 0) -> Any:
        return io.BytesIO(self.read())


def read_parquet(document: Document, dialect: Dialect) -> Iterator[ListedUtterance]:
    entry = document.folder.stat(document.name)
    assert entry
    table = LooseFile(document.name, entry.size, document.folder, document.name, entry.stamp)
    document.digests[document.name] = entry.stamp
    try:
        file = table.refetching(partial(_open, table))
    except DamageError:
        raise document.error(f"{_BROKEN}. Copy it again.") from None
    stated = filter(None, (document.options.audio_column, document.options.clean_audio_column))
    named = columns_called((*stated, *AUDIO_NAMES), file.schema_arrow.names)
    held = {field.name: leaf for field in file.schema_arrow if (leaf := _leaf_of_bytes(field, field.name in named))}
    main = [name for name in held if name in named] or list(held)
    if held:  # a `path` or a `file` beside it is only where the audio once lay
        dialect = dialect._replace(names={"audio": main[0]} if len(main) == 1 else {}, consumed=tuple(held))
    return read_table(document, _records(document, table, file, held), dialect)


def _leaf_of_bytes(field: pa.Field, is_named_as_audio: bool) -> str | None:
    if pa.types.is_struct(field.type) and any(each.name == "bytes" and each.type in _BINARY for each in field.type):
        return f"{field.name}.bytes"
    return field.name if is_named_as_audio and field.type in _BINARY else None


def _records(document: Document, table: LooseFile, file: pq.ParquetFile, held: dict[str, str]) -> Iterator[Record]:
    """`held` has the leaf with the bytes, for each column of audio."""
    leaves, number = [column.path for column in file.schema], 0
    others = [name for name in file.schema_arrow.names if name not in held]
    others += [path for name in held if (path := f"{name}.path") in leaves]
    try:
        with _reporting_damage():
            for group in range(file.num_row_groups):
                chunks = {name: file.metadata.row_group(group).column(leaves.index(held[name])) for name in held}
                absent = {name: _absent(table, held[name], group, chunk) for name, chunk in chunks.items()}
                batches = file.iter_batches(1024, [group], others, use_threads=False)
                for row, fields in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches)):
                    number += 1
                    for name, chunk in chunks.items():
                        path = (fields.get(name) or {}).get("path") or ""
                        label = f"{table.path}/{name}/{number:08d}{splitext(path)[1]}"
                        size = chunk.total_uncompressed_size // chunk.num_values + 1
                        cell = None if row in absent[name] else Cell(label, size, table, held[name], group, row)
                        fields[name] = {
                            "path": path or (cell and f"{table.name[:-8]}-{number:08d}.audio"),
                            "bytes": cell,
                        }
                    yield f"row {number}", fields
    except DamageError:
        raise document.error(f"{_BROKEN}. Copy it again.") from None


def _absent(table: LooseFile, leaf: str, group: int, chunk: pq.ColumnChunkMetaData) -> range | set[int]:
    """The rows that have no bytes. Mostly, the statistics say that it is none or all."""
    if chunk.statistics and (count := chunk.statistics.null_count) in (0, chunk.num_values):
        return range(count)
    return {row for row, is_null in enumerate(_cells(table, leaf, group).is_null().to_pylist()) if is_null}


@lru_cache(2)  # for the two sides of pairs
def _cells(table: LooseFile, leaf: str, group: int) -> pa.ChunkedArray:
    def read() -> pa.ChunkedArray:
        with _reporting_damage():
            return _open(table).read_row_group(group, [leaf], use_threads=False).flatten()[0]

    return table.refetching(read)


def _open(table: LooseFile) -> pq.ParquetFile:
    with _reporting_damage():
        reader = io.BufferedReader(Cursor(table.fetch, table.size), 1 << 16)
        return pq.ParquetFile(reader, pre_buffer=False, page_checksum_verification=True)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException, OSError:
        raise DamageError(f"its table {_BROKEN}") from None
