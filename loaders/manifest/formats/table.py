"""Records as utterances, for plain tables and the toolkits that add little to them."""

import re
from collections.abc import Callable, Iterable, Iterator

from ...core.errors import DamageError
from ..document import Document, Fields, Record
from ..listed import ListedUtterance, seconds
from .columns import Columns, Dialect

# Applies the segments that a format defines. False leaves the utterance out.
type Refinement = Callable[[ListedUtterance, Fields, Columns], bool]

_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


def read_table(
    document: Document,
    records: Iterable[Record],
    dialect: Dialect,
    refine: Refinement | None = None,
    has_semicolons: bool = False,
) -> Iterator[ListedUtterance]:
    """Columns that the user names for times come before `refine`."""
    known: dict[tuple[str, ...], Columns] = {}
    times, refusal = _Times(), None
    for place, fields in records:
        try:
            if (names := tuple(fields)) not in known:
                known[names] = Columns(names, document.options, dialect)
            columns = known[names]
            utterance = columns.utterance(place, fields)
            if columns.roles["start"] or columns.roles["end"]:
                times.cut(utterance, fields, columns.roles["start"], columns.roles["end"])
            elif refine and not refine(utterance, fields, columns):
                continue
            yield utterance
        except DamageError as error:
            refusal = refusal or f"{error}."
            document.report_damage(place, error)
    if refusal and not known:  # the fault is in the columns, and not in some rows
        raise document.error(refusal)
    if example := times.doubt(has_semicolons):
        raise document.error(
            f"{example} could have a decimal mark or a thousands mark. Write times with a decimal point only."
        )


class _Times:
    """Seconds with a decimal point or a decimal comma. The file as a whole must show which it uses."""

    def __init__(self) -> None:
        self._certain: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def cut(self, utterance: ListedUtterance, fields: Fields, start: str | None, end: str | None) -> None:
        """A row with no times at all is the whole file."""
        if any(fields[name] not in (None, "") for name in (start, end) if name):
            first, last = (self._parse(utterance.place, fields, name) if name else None for name in (start, end))
            utterance.audio = utterance.audio.cut(first or 0.0, last)

    def doubt(self, has_semicolons: bool) -> str | None:
        """Spreadsheets write semicolons where the comma is the decimal mark."""
        is_only_mark = len(self._certain | self._doubtful.keys()) == 1
        for mark, example in self._doubtful.items():
            if mark not in self._certain and not (is_only_mark and (mark == "." or has_semicolons)):
                return example
        return None

    def _parse(self, place: str, fields: Fields, name: str) -> float:
        if isinstance(value := fields[name], str):
            value = value.strip()
            for mark in ".,":
                if mark in value and _MAYBE_THOUSANDS.fullmatch(value):
                    self._doubtful.setdefault(mark, f"{place}: {value}")
                elif mark in value:
                    self._certain.add(mark)
            value = value.replace(",", ".") if value.count(",") == 1 and "." not in value else value
        return seconds(value, name)
