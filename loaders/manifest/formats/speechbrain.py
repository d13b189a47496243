"""SpeechBrain's CSV files, and its JSON objects keyed by id. Segments count samples."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ...core.corpus import fold
from ...core.errors import DamageError
from ..document import Document, Fields, Record
from ..listed import BESIDE_OR_HERE, ListedUtterance, Reference
from ..options import channel_number
from .columns import Columns, Dialect
from .json_text import is_object, read_pairs
from .table import read_table

_DOUBLED_BRACE = re.compile(r"([{}])\1")


def is_speechbrain(header: list[str]) -> bool:
    return {"id", "duration", "wav"} <= set(map(fold, header)) or {"ID", "duration", "stop"} <= set(header)


def read_speechbrain(document: Document, records: Iterable[Record]) -> Iterator[ListedUtterance]:
    dialect = Dialect({"audio": "wav", "text": "wrd"}, consumed=("length",), bases=BESIDE_OR_HERE, cut=_cut)
    return read_table(document, records, dialect)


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


def _cut(audio: Reference, fields: Fields, columns: Columns) -> Reference | None:
    """By columns, or by the `start:0 stop:8000` that its oldest files have in `wav_opts`."""
    if options := str(columns.value(fields, f"{columns.roles['audio']}_opts") or "").split():
        times = dict(option.partition(":")[::2] for option in options)
        if times.keys() - {"start", "stop"}:
            raise DamageError(f"its audio has the options {' '.join(options)}, and only start and stop are read")
        audio = audio.cut_samples(times.get("start", 0), times.get("stop"))
    elif not audio.counts_samples:
        if (stop := columns.value(fields, "stop")) is None:
            return None
        audio = audio.cut_samples(columns.value(fields, "start") or 0, stop)
    channel = columns.value(fields, "channel")
    return replace(audio, channel=channel_number(channel)) if channel in ("A", "B") else audio  # of telephone calls
