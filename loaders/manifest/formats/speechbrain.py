"""SpeechBrain's CSV files, and its JSON objects keyed by id. Segments count samples."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.errors import DamageError
from ..document import Document, Fields, Record
from ..listed import BESIDE_OR_HERE, ListedUtterance, seconds
from .columns import Columns, Dialect
from .json_text import is_object, read_pairs
from .table import read_table

_SPEECHBRAIN = Dialect({"audio": "wav", "text": "wrd"}, consumed=("length",), bases=BESIDE_OR_HERE)
_CHANNELS = {"A": 0, "B": 1}  # as its recipes for telephone calls name them
_DOUBLED_BRACE = re.compile(r"([{}])\1")


def read_speechbrain(document: Document, records: Iterable[Record]) -> Iterator[ListedUtterance]:
    return read_table(document, records, _SPEECHBRAIN, _cut)


def keyed_records(document: Document) -> Iterator[Record]:
    for key, fields in read_pairs(document):
        if is_object(document, place := f"entry {key}", fields):
            named = {"original_id" if name == "id" else name: _literal(value) for name, value in fields.items()}
            yield place, {"id": key} | named


def _literal(value: Any) -> Any:
    if isinstance(value, str):
        return _DOUBLED_BRACE.sub(r"\1", value) if "{{" in value or "}}" in value else value
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    return list(map(_literal, value)) if isinstance(value, list) else value


def _cut(row: ListedUtterance, fields: Fields, columns: Columns) -> bool:
    if isinstance(segment := fields[columns.roles["audio"]], dict):
        first, last = segment.get("start", 0), segment.get("stop")
    elif (last := columns.value(fields, "stop")) is not None:
        first = columns.value(fields, "start") or 0
    else:
        return True
    start, stop = seconds(first, "start"), seconds(first if last is None else last, "stop")
    if start % 1 or stop % 1 or 0 < stop - start < 80:  # 80 samples are 10 ms at most
        raise DamageError(
            f"start and stop are {first} and {last}, but SpeechBrain counts samples. "
            "For seconds, add --set start_column=start --set end_column=stop"
        )
    channel = _CHANNELS.get(str(columns.value(fields, "channel")))
    row.audio = row.audio.cut(start, None if stop == start else stop, channel)._replace(counts_samples=True)
    return True
