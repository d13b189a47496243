"""A file as people save it, or an object. Its ids become text."""

import io
import os
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ....loaders.core.archives import LooseFile
from ....loaders.core.errors import DataError, UsageError
from ....loaders.core.storage import open_folder
from ....loaders.core.tables import Table
from .delimited import read_delimited
from .json_lines import read_json_lines

_BATCH = 1 << 17


def read_annotations(table: Any, known: pa.Schema, storage_options: Any) -> Table:
    """The text of a CSV file stays text in a `known` column of text, and else is read as what it looks like."""
    subject = name_of(table)
    try:
        parts = _read_file(table, known, storage_options) if isinstance(table, str | os.PathLike) else _parts_of(table)
        rows = Table(_plain(part, subject) for part in parts)
    except UnicodeError:
        raise DataError(f"{subject}: is not UTF-8 text. Save it as UTF-8, or as Parquet.") from None
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"{subject}: cannot be read as a table with one type for each column ({error}).") from None
    if not rows or len(rows.schema) < 2:
        raise DataError(f"{subject}: has no rows, or no column besides id, so there is nothing to add.")
    return rows


def name_of(table: Any) -> str:
    return str(open_folder(table)) if isinstance(table, str | os.PathLike) else "The table"


def _read_file(path: str | os.PathLike[str], known: pa.Schema, storage_options: Any) -> Iterator[pa.Table]:
    folder, name = (location := open_folder(path, storage_options)).as_file()
    if not (entry := folder.stat(name)):
        raise DataError(f"{location}: is not a file. Name a CSV, TSV, JSON Lines or Parquet file.")
    file = LooseFile(name, entry.size, folder, name, entry.stamp).open(1 << 20)
    if file.peek(4)[:4] == b"PAR1":
        return (
            pa.Table.from_batches([batch]) for batch in pq.ParquetFile(file).iter_batches(_BATCH, use_threads=False)
        )
    text = io.TextIOWrapper(file, "utf-8-sig")
    start = text.read(1 << 12)
    text.seek(0)
    if "\0" in start:
        raise UnicodeError
    if re.match(r"\s*\[\s*\{", start):
        raise DataError(f"{location}: starts like a JSON array. Give one object on each line, as `lines=True` does.")
    is_json = re.search(r'\A\s*\{|^\{"[^"].*\}$', start, re.MULTILINE)  # if a comment comes first, that is named
    return read_json_lines(text, str(location)) if is_json else read_delimited(text, known, str(location))


def _parts_of(table: Any) -> Iterator[pa.Table]:
    if hasattr(table, "features") and hasattr(table, "with_format"):  # a Dataset, whose audio is the one that is there
        audio = [name for name, feature in (table.features or {}).items() if type(feature).__name__ == "Audio"]
        return table.remove_columns(audio).with_format("arrow").iter(_BATCH)
    if hasattr(table, "reset_index") and hasattr(table, "columns"):
        frame = table.reset_index(drop="id" in table.columns or "id" not in table.index.names)
        table = pa.Table.from_arrays([pa.array(each) for _, each in frame.items()], list(map(str, frame.columns)))
    if not hasattr(table, "__arrow_c_stream__"):
        raise UsageError(f"{table!r:.60} is not a table. Give a file's path, a DataFrame, an Arrow table or a Dataset.")
    return (pa.Table.from_batches([batch]) for batch in pa.table(table).to_batches(_BATCH))


def _plain(part: pa.Table, subject: str) -> pa.Table:
    names = ["id" if name.lower() == "id" else name for name in part.column_names]
    if "id" not in names:
        raise DataError(
            f"{subject}: has no column id, only: {', '.join(names)}. It needs one that names the utterances."
        )
    if twice := [name for name in names if names.count(name) > 1]:
        raise DataError(f"{subject}: has two columns named {twice[0]!r}. Rename one.")
    columns = {}
    for name, column in zip(names, part.columns, strict=True):
        if name.startswith("__index_level_"):  # the row numbers of a DataFrame that was filtered
            continue
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_text = kind in (pa.large_string(), pa.string_view()) or (name == "id" and not pa.types.is_floating(kind))
        column = column.cast(pa.string() if is_text else pa.float32() if kind == pa.float16() else kind)
        # In SQL, NaN is greater than any number, so it would pass `quality > 3`.
        columns[name] = pc.if_else(pc.is_nan(column), None, column) if pa.types.is_floating(column.type) else column
    if columns["id"].type != pa.string() or columns["id"].null_count:
        raise DataError(
            f"{subject}: some of its ids are missing, or are not whole numbers. Give every row its id, as text."
        )
    return pa.Table.from_pydict(columns)
