"""A user's SQL expression over the columns of a split. It reads nothing else, and gives every rank the same answer."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from .database import SETTINGS

_SEALED: dict[str, Any] = {"enable_external_access": False, "temp_directory": "", "memory_limit": "1GB"}
_NOT_OF_ONE_ROW = {"SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE"}
# DuckDB calls these stable, and they are, but only within one process or version.
_OF_THE_PROCESS = r"current_|get(env|variable)|(session_)?user$|version$|age$|ago$|hash$|stats$|pg_"


class Condition:
    def __init__(self, text: str, schema: pa.Schema) -> None:
        """Raises a `UsageError` for all that can be told without the rows."""
        self.text = text
        with self._explained() as database:
            nodes = list(self._nodes(database))
            local = {
                ref["column_names"][0].lower() for each in nodes if "lhs" in each for ref in _references(each["lhs"])
            }
            names = {each["column_names"][0] for each in _references(nodes)}
            names |= {path[0] for each in nodes if len(path := each.get("path", ())) > 1} - {"main"}  # text.upper()
            self.columns = sorted({self._column(name, schema.names) for name in names if name.lower() not in local})
            self.columns = self.columns or ["id"]
            database.register(
                "rows", pa.Table.from_batches([], pa.schema(map(schema.field, self.columns))).__arrow_c_stream__()
            )
            if (
                kind := str(database.sql(f"SELECT ({text}\n) FROM rows WHERE ({text}\n) ISNULL").types[0])
            ) != "BOOLEAN":
                raise self._error(f"gives {kind.lower()}, and not true or false. Compare it with something")

    def mask(self, rows: pa.Table) -> np.ndarray:
        """False too where the answer is unknown, as for `wer < 0.3` where `wer` is null."""
        with self._explained() as database:
            database.register("rows", rows.select(self.columns).__arrow_c_stream__())
            kept = database.sql(f"SELECT coalesce(({self.text}\n), false)::UTINYINT FROM rows").to_arrow_table()
        return np.from_dlpack(kept[0].combine_chunks()).astype(bool)

    def _nodes(self, database: Any) -> Iterator[dict[str, Any]]:
        import duckdb

        if not isinstance(self.text, str) or not self.text.strip():
            raise self._error('is empty, or is not text. Give one such as "duration < 20"')
        duckdb.SQLExpression(self.text)  # so it is one expression, with no way out of its brackets
        (parsed,) = database.execute("SELECT json_serialize_sql(?)", [f"SELECT ({self.text}\n)"]).fetchall()[0]
        if (tree := json.loads(parsed))["error"]:
            raise self._error(f"cannot be read: {tree['error_message']}")
        for node in _walk(tree):
            if node.get("class") in _NOT_OF_ONE_ROW:
                raise self._error("looks beyond the columns of one row, which a condition cannot")
            if (name := node.get("function_name", "").lower()) and _is_unstable(name):
                raise self._error(
                    f"uses {name}(), which could differ between ranks or runs. For a random part, use md5(id) < '1'"
                )
            yield node

    def _column(self, name: str, names: list[str]) -> str:
        if len(alike := [each for each in names if each.lower() == name.lower()]) == 1 or name in alike:
            return name if name in alike else alike[0]
        nearest = get_close_matches(name, names, cutoff=0.5)
        hint = f"Did you mean {' or '.join(nearest)}?" if nearest else "Text goes in 'single quotes'."
        raise self._error(f"names {name}, which is not a column. {hint} The columns are {', '.join(names)}")

    @contextmanager
    def _explained(self) -> Iterator[Any]:
        import duckdb

        try:
            with _sealed_database(os.getpid()).cursor() as database:
                yield database
        except duckdb.Error as error:
            raise self._error(f"cannot be used: {str(error).splitlines()[0].rstrip('.')}") from None

    def _error(self, cause: str) -> UsageError:
        return UsageError(f"The condition {self.text!r} {cause}.")


def _walk(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _walk(child)


def _references(tree: Any) -> list[dict[str, Any]]:
    return [node for node in _walk(tree) if node.get("class") == "COLUMN_REF"]


def _is_unstable(function: str) -> bool:
    return bool(re.match(_OF_THE_PROCESS, function)) or function in _unstable_functions()


@cache
def _unstable_functions() -> frozenset[str]:
    """With the macros that call one."""
    with _sealed_database(os.getpid()).cursor() as database:
        functions = database.sql("SELECT function_name, stability, macro_definition FROM duckdb_functions()").fetchall()
    names = {name for name, stability, _ in functions if stability not in (None, "CONSISTENT")} - {"error"}
    calls = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b|\b({_OF_THE_PROCESS})|FROM duckdb_")
    return frozenset(names | {name for name, _, definition in functions if calls.search(definition or "")})


@cache
def _sealed_database(process: int) -> Any:
    import duckdb

    database = duckdb.connect(config=SETTINGS | _SEALED)
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")
    return database
