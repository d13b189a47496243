"""Rows to entries, for plain tables, DeepSpeech, audiofolder and the toolkits that add little to them."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..core.corpus import Omission
from ..core.errors import DamageError
from .columns import Columns, Dialect, Row
from .document import Document
from .entry import Entry, seconds, span

type Refinement = Callable[[Entry, Row, Columns], Entry | Omission]

PLAIN = Dialect()
DEEPSPEECH = Dialect("wav_filename", "transcript")
AUDIOFOLDER = Dialect("file_name", "text")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


def read_table(
    document: Document, rows: Iterable[Row | Omission], dialect: Dialect, refine: Refinement | None = None
) -> Iterator[Entry | Omission]:
    """`refine` applies the segments that a format defines. Columns that the user names for them come first."""
    layouts: dict[tuple[str, ...], Columns | str] = {}  # or what is wrong with those names
    times = _Times(document, dialect.has_semicolons)
    for row in rows:
        if isinstance(row, Omission):
            yield row
            continue
        if row.names not in layouts:
            try:
                layouts[row.names] = Columns(row.names, document.options, dialect)
            except DamageError as error:
                layouts[row.names] = str(error)
        if isinstance(columns := layouts[row.names], str):
            yield document.damage(row.place, columns)
            continue
        try:
            entry = columns.entry(row)
            if columns.start is not None or columns.end is not None:
                yield times.cut(entry, row, columns)
            else:
                yield refine(entry, row, columns) if refine else entry
        except DamageError as error:
            yield document.damage(row.place, error)
    if layouts and all(isinstance(columns, str) for columns in layouts.values()):
        raise document.error(f"{next(iter(layouts.values()))}.")
    times.refuse_doubt()


class _Times:
    """Seconds with a decimal point or a decimal comma. The file as a whole must show which it uses."""

    def __init__(self, document: Document, has_semicolons: bool) -> None:
        self._document = document
        self._has_semicolons = has_semicolons
        self._certain: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def cut(self, entry: Entry, row: Row, columns: Columns) -> Entry:
        """A row with no times at all is the whole file."""
        if any(row.values[number] not in (None, "") for number in (columns.start, columns.end) if number is not None):
            start = 0.0 if columns.start is None else self._parse(row, columns.start)
            start, end = span(start, None if columns.end is None else self._parse(row, columns.end))
            entry.audio = entry.audio._replace(start=start, end=end)
        return entry

    def refuse_doubt(self) -> None:
        seen = self._certain | self._doubtful.keys()
        for mark, example in self._doubtful.items():
            is_usual = seen == {mark} and (mark == "." or self._has_semicolons)
            if mark not in self._certain and not is_usual:
                raise self._document.error(
                    f"{example} could have a decimal mark or a thousands mark. Write times with a decimal point only."
                )

    def _parse(self, row: Row, number: int) -> float:
        value: Any = row.values[number]
        if isinstance(value, str):
            value = value.strip()
            for mark in ".,":
                if mark in value and _MAYBE_THOUSANDS.fullmatch(value):
                    self._doubtful.setdefault(mark, f"{row.place}: {value}")
                elif mark in value:
                    self._certain.add(mark)
            value = value.replace(",", ".") if value.count(",") == 1 and "." not in value else value
        return seconds(value, row.names[number])
