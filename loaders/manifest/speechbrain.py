"""SpeechBrain's CSV files, and its JSON objects keyed by id. Segments count samples."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.corpus import Omission
from ..core.errors import DamageError
from .columns import Columns, Dialect, Row
from .document import Document
from .entry import BESIDE_OR_HERE, Entry, seconds, span
from .records import NOT_A_NUMBER, pieces
from .table import read_table

_SPEECHBRAIN = Dialect("wav", "wrd", consumed=("length",), bases=BESIDE_OR_HERE)
_CHANNELS = {"A": 0, "B": 1}  # as in the Switchboard recipe
_DOUBLED_BRACE = re.compile(r"([{}])\1")


class _Pairs(dict[str, Any]):
    """An object that remembers its repeated keys, which a plain parse would drop."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = pairs if len(pairs) > len(self) else None


def read_speechbrain(document: Document, rows: Iterable[Row | Omission]) -> Iterator[Entry | Omission]:
    return read_table(document, rows, _SPEECHBRAIN, _cut)


def keyed_rows(document: Document) -> Iterator[Row | Omission]:
    for piece in pieces(document):
        yield from _keyed_rows(document, piece.encode())


def _keyed_rows(document: Document, text: bytes) -> Iterator[Row | Omission]:
    whole = json.loads(text, object_pairs_hook=_Pairs, parse_constant=NOT_A_NUMBER.get)
    has_braces = b"{{" in text or b"}}" in text
    for key, fields in whole.repeated or whole.items():
        if not isinstance(fields, dict):
            yield document.damage(f"entry {key}", "it is not a JSON object", key)
            continue
        values = map(_literal, fields.values()) if has_braces else fields.values()
        yield Row(f"entry {key}", ("id", *("original_id" if name == "id" else name for name in fields)), [key, *values])


def _literal(value: Any) -> Any:
    if isinstance(value, str):
        return _DOUBLED_BRACE.sub(r"\1", value)
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    return list(map(_literal, value)) if isinstance(value, list) else value


def _cut(entry: Entry, row: Row, columns: Columns) -> Entry:
    if isinstance(reference := row.values[columns.audio], dict):
        first, last = reference.get("start", 0), reference.get("stop")
    elif (last := columns.value(row, "stop")) is not None:
        first = columns.value(row, "start") or 0
    else:
        return entry
    start, stop = seconds(first, "start"), seconds(first if last is None else last, "stop")
    if start % 1 or stop % 1 or 0 < stop - start < 80:  # 80 samples are 10 ms at most
        raise DamageError(
            f"start and stop are {first} and {last}, but SpeechBrain counts samples. "
            "For seconds, add --set start_column=start --set end_column=stop"
        )
    start, end = span(start, None if stop == start else stop)
    channel = _CHANNELS.get(str(columns.value(row, "channel")))
    entry.audio = entry.audio._replace(start=start, end=end, channel=channel, counts_samples=True)
    return entry
