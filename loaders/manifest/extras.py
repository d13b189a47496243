"""A manifest's further columns, which keep their names and values wherever a table can hold them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa

from ..core.corpus import COMMON_COLUMNS, Utterance

type Batches = Callable[[], Iterable[list[Utterance]]]

_NOT_HELD = ("struct<>", "binary", "decimal", "duration[")  # by Parquet, or else by JSON


class Extras:
    """It must see every utterance, then settle, before it conforms one."""

    def __init__(self) -> None:
        # For each name, the values of the first batch of each type.
        self._samples: dict[str, dict[pa.DataType | None, list[Any]]] = defaultdict(dict)
        self._changes: list[tuple[str, str, bool]] = []  # a name, its column, and whether its values stay

    def see(self, batch: list[Utterance]) -> None:
        for name in {name for each in batch for name in each.extras}:
            values = _values(batch, name)
            self._samples[name].setdefault(_type_of(values), values)

    def settle(self, batches: Batches, audio_columns: list[str]) -> dict[str, pa.DataType]:
        """Give each column one type and a free name. They are sorted, so that all files of a corpus agree."""
        types = {}
        for name in sorted(self._samples):
            column = name
            if name in COMMON_COLUMNS or name in audio_columns or name.startswith("_") or not name:
                while column in self._samples:
                    column = f"original_{column.lstrip('_')}"
            kind = self._common_type(name, batches)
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

    def _common_type(self, name: str, batches: Batches) -> pa.DataType | None:
        if not (samples := [values for kind, values in self._samples[name].items() if kind != pa.null()]):
            return pa.string()
        kind = _type_of(list(chain.from_iterable(samples)))
        if kind is not None and len(samples) > 1:  # an integer can be too large to be a float
            return None if any(_type_of(_values(batch, name), kind) is None for batch in batches()) else kind
        return kind


def _values(batch: list[Utterance], name: str) -> list[Any]:
    return [each.extras.get(name) for each in batch]


def _type_of(values: list[Any], kind: pa.DataType | None = None) -> pa.DataType | None:
    try:
        return pa.array(values, kind).type
    except pa.ArrowException, OverflowError, TypeError:
        return None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value, default=str).decode()
