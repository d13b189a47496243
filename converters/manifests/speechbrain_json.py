"""SpeechBrain's JSON: one object, keyed by id. Noisy and clean pairs get the fields of its VoiceBank recipes."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import orjson

from .export import Export
from .rows import Place, Row


def write(export: Export) -> None:
    is_paired = export.index.audio_columns == ["audio", "clean_audio"]

    def path(place: Place) -> str | None:
        return _literal(place.file) if place.is_source else export.relative(place, "{data_root}/")

    def fields(row: Row) -> dict[str, Any]:
        text = _literal(row.text)
        if not is_paired:
            return {"wav": path(row.audio), "duration": row.duration, "spk_id": _literal(row.speaker), "wrd": text}
        noisy, clean = map(path, row.places)
        phones = _literal(row.phones and " ".join(phone for phone, _ in groupby(row.phones.split())))
        return {"noisy_wav": noisy, "clean_wav": clean, "length": row.duration, "words": text, "phones": phones}

    def lines(rows: Iterator[Row]) -> Iterator[str]:
        entries = (f" {orjson.dumps({row.id: fields(row)})[1:-1].decode()}" for row in rows)
        yield "{"
        previous = next(entries)
        for entry in entries:
            yield f"{previous},"
            previous = entry
        yield from (previous, "}")

    for name, rows in export.manifests():
        export.write(export.file_names(name)[0], lines(rows))


def _literal(value: str | None) -> str | None:
    """SpeechBrain passes every string through `str.format`."""
    return value and value.replace("{", "{{").replace("}", "}}")
