"""A manifest's further columns, which keep their names and values wherever a table can hold them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import orjson
import pyarrow as pa

from ..source import COMMON_COLUMNS
from ..utterance import Utterance

_NOT_HELD = ("struct<>", "binary", "decimal", "duration[")  # by Parquet, or else by JSON


class Extras:
    """It must see every utterance, then settle, before it conforms one."""

    def __init__(self) -> None:
        self._kinds: dict[str, list[pa.DataType | None]] = defaultdict(list)  # the first two types seen
        self._changes: list[tuple[str, str, bool]] = []  # a name, its column, and whether its values stay

    def see(self, batch: list[Utterance]) -> None:
        for name in {name for each in batch for name in each.extras}:
            kinds, kind = self._kinds[name], _type_of([each.extras.get(name) for each in batch])
            if len(kinds) < 2 and kind not in (*kinds, pa.null()):
                kinds.append(kind)

    def settle(self, utterances: Callable[[], Iterable[Utterance]], audio_columns: list[str]) -> dict[str, pa.DataType]:
        """Give each column one type and a free name. They are sorted, so that all files of a corpus agree."""
        types = {}
        for name in sorted(self._kinds):
            column = name
            if name in COMMON_COLUMNS or name in audio_columns or name.startswith("_") or not name:
                while column in self._kinds:
                    column = f"original_{column.lstrip('_')}"
            kind, *rivals = self._kinds[name] or [pa.string()]
            if kind is None or rivals:  # only all of its values together can tell
                kind = _type_of([each.extras.get(name) for each in utterances()])
            is_held = kind is not None and not any(part in str(kind) for part in _NOT_HELD)
            if not is_held or column != name:
                self._changes.append((name, column, is_held))
            types[column] = kind if is_held else pa.string()
        return types

    def conform(self, utterance: Utterance) -> Utterance:
        for name, column, is_held in self._changes:
            value = utterance.extras.pop(name, None)
            utterance.extras[column] = value if is_held else _as_text(value)
        return utterance


def _type_of(values: list[Any]) -> pa.DataType | None:
    try:
        return pa.array(values).type
    except (pa.ArrowException, OverflowError, TypeError):
        return None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value, default=str).decode()
