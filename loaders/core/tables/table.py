"""Rows that go in and come out as Arrow tables, and that SQL can sort, join and sum, in bounded memory."""

import os
import pickle
import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import pyarrow as pa

from .database import connection, execute

_PART = 8192  # rows
_PLAIN = (pa.string(), pa.large_string(), pa.binary(), pa.bool_(), pa.float32(), pa.float64())
_numbers = count()


class Table:
    """In SQL it is `rows`, and `rowid` counts them from 0. SQL can use the columns of numbers and text that are named
    in lower case. Any others are only carried along, since DuckDB would change their types or mix up their names.
    """

    def __init__(self, parts: Iterable[pa.Table] = ()) -> None:
        self._name, self._length = f"table_{next(_numbers)}", 0
        self._fields: dict[str, pa.Field] = {}  # by their names in SQL
        weakref.finalize(self, _drop, self._name, os.getpid()).atexit = False
        for part in parts:
            self.append(part)

    def __len__(self) -> int:
        return self._length

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self._fields.values())

    def append(self, part: pa.Table) -> None:
        """The first part, even an empty one, settles the columns."""
        statement = f"INSERT INTO {self._name}" if self._fields else f"CREATE TABLE {self._name} AS"
        self._fields = self._fields or {_in_sql(field.name): field for field in part.schema}
        stored = pa.Table.from_arrays(
            list(map(_stored, part.columns, self._fields.values(), strict=True)), list(self._fields)
        )
        with connection() as database:
            database.register("part", stored.__arrow_c_stream__()).execute(f"{statement} FROM part")
        self._length += len(part)

    def select(self, query: str, **others: Table) -> Table:
        """The result of a query, in which `others` go by their keywords. A column's type stays with its name.

        Join in one query and sort in the next: together they need far more memory.
        """
        result, tables = Table(), {"rows": self} | others
        views = ", ".join(f"{name} AS NOT MATERIALIZED (SELECT *, rowid FROM {t._name})" for name, t in tables.items())
        known = {name: field for table in tables.values() for name, field in table._fields.items()}
        with connection() as database:
            rows = f"WITH {views} SELECT COLUMNS(lambda name: name != 'rowid') FROM ({query})"
            (result._length,) = execute(database, f"CREATE TABLE {result._name} AS {rows}")
            schema = database.sql(f"FROM {result._name} LIMIT 0").to_arrow_table().schema
        result._fields = {field.name: known.get(field.name, field) for field in schema}
        return result

    def sorted(self, *keys: str) -> Table:
        return self.select(f"FROM rows ORDER BY {', '.join(keys)}")

    def read(self, columns: Sequence[str] | None = None, first: int = 0, last: int | None = None) -> pa.Table:
        """The rows from `first` up to `last`."""
        names = list(self._fields if columns is None else map(_in_sql, columns))
        wanted = f"rowid >= {first} AND rowid < {len(self) if last is None else last}"
        with connection() as database:
            listed = ", ".join(f'"{name}"' for name in names)
            stored = database.sql(f"SELECT {listed} FROM {self._name} WHERE {wanted}").to_arrow_table()
        schema = pa.schema(self._fields[name] for name in names)
        return pa.Table.from_arrays(list(map(_restored, stored.columns, schema.types, strict=True)), schema=schema)

    def parts(
        self, columns: Sequence[str] | None = None, first: int = 0, last: int | None = None
    ) -> Iterator[pa.Table]:
        """As `read`, some thousands at a time."""
        last = len(self) if last is None else last
        return (self.read(columns, start, min(start + _PART, last)) for start in range(first, last, _PART))

    def column(self, name: str, first: int = 0, last: int | None = None) -> pa.ChunkedArray:
        return self.read([name], first, last)[name]

    def values(self, *columns: str) -> Iterator[Any]:
        """A tuple for each row."""
        for part in self.parts(columns or None):
            yield from zip(*(column.to_pylist() for column in part.columns), strict=True)


def quoted(column: str) -> str:
    """For SQL that is to use a column of any name."""
    return f'"{_in_sql(column)}"'


def _in_sql(name: str) -> str:
    return re.sub(r"[^a-z0-9_]|^(?=rowid$|$)", lambda match: f"${match[0].encode().hex()}$", name)


def _stored(column: pa.ChunkedArray, field: pa.Field) -> Any:
    is_ours = field.name.startswith("_")  # no column of users' begins so
    if is_ours or pa.types.is_integer(field.type) or field.type in _PLAIN:
        return column
    return pa.array([None if value is None else pickle.dumps(value) for value in column.to_pylist()], pa.binary())


def _restored(column: pa.ChunkedArray, kind: pa.DataType) -> Any:
    if column.type == pa.binary() != kind:
        return pa.array([data and pickle.loads(data) for data in column.to_pylist()], kind)
    return column if column.type == kind else column.cast(kind)


def _drop(name: str, process: int) -> None:
    if process == os.getpid():  # a forked copy shares the temporary files
        with connection() as database:
            database.execute(f"DROP TABLE IF EXISTS {name}")
