"""SpeechBrain's CSV, with the columns of its LibriSpeech recipes."""

import re
from collections.abc import Iterator

from .export import Export, csv_field
from .rows import Row

_VARIABLE = re.compile(r"\$[\w.]")  # SpeechBrain has no way to escape it


def write(export: Export) -> None:
    def lines(rows: Iterator[Row]) -> Iterator[str]:
        yield "ID,duration,wav,spk_id,wrd"
        for row in rows:
            path = export.relative(row.audio, "$data_root/")
            yield ",".join(map(csv_field, (row.id, str(row.duration), path, row.speaker or "", row.text or "")))

    for name, rows in export.manifests(_objection):
        export.write(export.file_names(name)[0], lines(rows))


def _objection(row: Row) -> str | None:
    is_variable = _VARIABLE.search(f"{row.text} {row.speaker} {row.audio.file}")
    return "SpeechBrain would take its $ for a variable" if is_variable else None
