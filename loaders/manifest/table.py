"""Rows to entries, for plain tables, DeepSpeech, audiofolder and the toolkits that add little to them."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import DamageError
from ..utterance import Omission
from .columns import Columns, Dialect, Row
from .document import Document
from .entry import Entry, seconds, span

Refinement = Callable[[Entry, Row, Columns], Entry | Omission]

PLAIN = Dialect()
DEEPSPEECH = Dialect("wav_filename", "transcript")
AUDIOFOLDER = Dialect("file_name", "text")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


def read_table(
    document: Document, rows: Iterable[Row | Omission], dialect: Dialect, refine: Refinement | None = None
) -> Iterator[Entry | Omission]:
    """`refine` applies the segments that a format defines. Columns that the user names for them come first."""
    layouts: dict[tuple[str, ...], Columns] = {}
    times = _Times(document)
    for row in rows:
        if isinstance(row, Omission):
            yield row
            continue
        try:
            if not (columns := layouts.get(row.names)):
                columns = layouts[row.names] = Columns(row.names, document.options, dialect)
            entry = columns.entry(row)
            if columns.start is not None or columns.end is not None:
                start, end = (None if n is None else times.parse(row, n) for n in (columns.start, columns.end))
                start, end = span(start or 0.0, end)
                entry.audio = entry.audio._replace(start=start, end=end)
                yield entry
            else:
                yield refine(entry, row, columns) if refine else entry
        except DamageError as error:
            if not layouts:
                raise document.error(f"{error}.") from None
            yield document.damage(row.place, error)
    times.refuse_doubt()


class _Times:
    """Seconds with a decimal point or a decimal comma. The file as a whole must show which it uses."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._certain: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def parse(self, row: Row, number: int) -> float | None:
        value: Any = row.values[number]
        if isinstance(value, str):
            value = value.strip()
            for mark in ".,":
                if mark in value and _MAYBE_THOUSANDS.fullmatch(value):
                    self._doubtful.setdefault(mark, f"{row.place}: {value}")
                elif mark in value:
                    self._certain.add(mark)
            value = value.replace(",", ".") if value.count(",") == 1 and "." not in value else value
        return None if value in (None, "") else seconds(value, row.names[number])

    def refuse_doubt(self) -> None:
        for mark, example in self._doubtful.items():
            if mark not in self._certain and (mark == "," or "," in self._certain):
                raise self._document.error(
                    f"{example} could have a decimal mark or a thousands mark. Write times with a decimal point only."
                )
