"""Other people's further columns, which keep their names and values wherever a table can hold them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import orjson
import pyarrow as pa

from .columns import Fields
from .source import COMMON_COLUMNS

type Change = tuple[str, str, bool]  # a name, its column, and whether its values stay

_NOT_HELD = ("struct<>", "binary", "decimal", "duration[")  # by Parquet, or else by JSON


class Extras:
    """It must see every row, then settle, before one can be conformed to its `changes`."""

    def __init__(self) -> None:
        self._types: dict[str, dict[pa.DataType | None, None]] = defaultdict(dict)  # those that each name has had
        self.changes: list[Change] = []

    def see(self, rows: list[Fields]) -> None:
        for name in set().union(*rows):
            self._types[name].setdefault(_type_of(rows, name))

    def settle(self, batches: Callable[[], Iterable[list[Fields]]], taken: list[str]) -> dict[str, pa.DataType]:
        """Give each column one type and a free name. They are sorted, so that all files of a corpus agree."""
        types = {}
        for name in sorted(self._types):
            column = name
            if name in COMMON_COLUMNS or name in taken or name.startswith("_") or not name:
                while column in self._types:
                    column = f"original_{column.lstrip('_')}"
            kind = _common_type(seen := [each for each in self._types[name] if each != pa.null()])
            is_held = kind is not None and not any(part in str(kind) for part in _NOT_HELD)
            if is_held and len(seen) > 1:  # an integer can be too large to be a float
                is_held = all(_type_of(rows, name, kind) is not None for rows in batches())
            if not is_held or column != name:
                self.changes.append((name, column, is_held))
            types[column] = kind if is_held else pa.string()
        return types


def conform(row: Fields, changes: list[Change]) -> Fields:
    for name, column, is_held in changes:
        value = row.pop(name, None)
        row[column] = value if is_held else _as_json(value)
    return row


def _common_type(types: list[pa.DataType | None]) -> pa.DataType | None:
    try:
        schemas = [pa.schema({"": each}) for each in types or [pa.string()]]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException, TypeError:
        return None


def _type_of(rows: list[Fields], name: str, kind: pa.DataType | None = None) -> pa.DataType | None:
    try:
        return pa.array([row.get(name) for row in rows], kind).type
    except pa.ArrowException, OverflowError, TypeError:
        return None


def _as_json(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value, default=str).decode()
