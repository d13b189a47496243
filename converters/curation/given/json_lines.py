"""A JSON Lines file as a table, with the columns of all its lines."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ....loaders.core.errors import DataError
from .text import blocks, once_all_are_read


def read_json_lines(file: IO[str], subject: str) -> Iterator[pa.Table]:
    empty = []  # a table with the columns of each block

    def parts() -> Iterator[pa.Table]:
        number = 1
        for block in blocks(file):
            if part := _by_arrow(block) or _by_python(block, number, subject):
                empty.append(part.schema.empty_table())
                yield part
            number += block.count("\n")
        empty[:] = [pa.concat_tables(empty, promote_options="permissive")]

    return (pa.concat_tables([*empty, part], promote_options="permissive") for part in once_all_are_read(parts()))


def _by_arrow(block: str) -> pa.Table | None:
    """It is far quicker, but refuses NaN, takes some text for times, and rounds whole numbers that are too large."""
    with suppress(pa.ArrowInvalid):
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data := block.encode()) + 1)
        rows = pyarrow.json.read_json(pa.BufferReader(data), options)
        largest = (pc.max(pc.abs(each)).as_py() for each in rows.columns if each.type == pa.float64())
        if "timestamp[" not in str(rows.schema.types) and max(largest, default=0) < 1 << 63:
            return rows
    return None


def _by_python(block: str, first: int, subject: str) -> pa.Table:
    records: list[dict[str, Any]] = []
    for number, line in enumerate(block.split("\n"), first):
        try:
            records += [dict(**json.loads(line))] if line.strip() else ()
        except ValueError, TypeError:
            raise DataError(f"{subject}: line {number} is not a JSON object. Give one on each line.") from None
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        try:
            columns[name] = pa.array([each.get(name) for each in records], from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise DataError(
                f"{subject}: needs one type for each column, and {name!r} has none that fits all its values ({error}). "
                "Write null where there is no value, and very long numbers as text."
            ) from None
    return pa.table(columns)
