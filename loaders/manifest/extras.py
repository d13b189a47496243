"""A manifest's further columns, which keep their names and values wherever a table can hold them."""

from collections.abc import Sequence
from typing import Any

import orjson
import pyarrow as pa

from ..source import COMMON_COLUMNS
from ..utterance import Utterance


def settle_extras(utterances: Sequence[Utterance], audio_columns: list[str]) -> dict[str, pa.DataType]:
    """Give each column one type and a free name. They are sorted, so that all files of a corpus agree."""
    names = sorted({name for layout in {tuple(each.extras) for each in utterances} for name in layout})
    types = {}
    for name in names:
        column = name
        if name in COMMON_COLUMNS or name in audio_columns or name.startswith("_") or not name:
            while column in names:
                column = f"original_{column.lstrip('_')}"
        kind = _type_of([each.extras.get(name) for each in utterances])
        if kind is None or column != name:
            for each in utterances:
                value = each.extras.pop(name, None)
                each.extras[column] = value if kind is not None else _as_text(value)
        types[column] = pa.string() if kind is None else kind
    return types


def _type_of(values: list[Any]) -> pa.DataType | None:
    """None where the values share no type that both Parquet and JSON can hold."""
    try:
        kind = pa.array(values).type
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    if kind == pa.null():
        return pa.string()
    return None if any(part in str(kind) for part in ("struct<>", "binary", "decimal", "duration[")) else kind


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value, default=str).decode()
