"""A column of a CSV file, whose cells are all text, as numbers or as true and false where all of them are."""

import pyarrow as pa
import pyarrow.compute as pc

from ....loaders.core.errors import DataError

_MISSING = "", "na", "n/a", "#na", "#n/a", "<na>", "nan", "null", "none"
_DIGITS = r"[+-]?(0|[1-9]\d{0,17})"  # with a leading zero, as in 007, it is a code
_PATTERNS = {
    "boolean": r"(?i)^(true|false)$",
    "whole": rf"^{_DIGITS}$",
    "number": rf"(?i)^(({_DIGITS}([.,]\d*)?|[+-]?[.,]\d+)(e[+-]?\d+)?|[+-]?inf)$",
}
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Cells:
    """It must see every cell before it parses one."""

    def __init__(self, name: str, known: pa.Schema, delimiter: str, subject: str) -> None:
        self._is_id = name.lower() == "id"
        is_text = name in known.names and known.field(name).type in (pa.string(), pa.large_string())
        self._possible = set() if self._is_id or is_text else set(_PATTERNS)
        self._is_tidy = True  # as programs write it, which spares a third of the reading
        self._has_unmarked = False  # a program that writes 1.200 for 1.2 would write 5.000 for 5
        self._usual_mark, self._subject = "," if delimiter == ";" else ".", f"{subject}: its column {name!r}"
        self._marks: dict[str, bool] = {}  # each that occurs, and whether it is surely a decimal mark

    def see(self, cells: pa.ChunkedArray) -> None:
        if not self._possible:
            return
        if not (kinds := self._kinds(filled := cells.drop_null())):
            kinds, self._is_tidy = self._kinds(filled := _tidied(cells).drop_null()), False
        if "number" in self._possible and not kinds:
            _refuse_strays(filled, self._subject)
        self._possible = kinds
        for mark in ".,":
            if not self._marks.get(mark) and len(marked := filled.filter(pc.match_substring(filled, mark))):
                self._marks[mark] = not _all_match(marked, _MAYBE_THOUSANDS)
        self._has_unmarked |= not any(self._marks.values()) and not _all_match(filled, "[.,]")

    def parse(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if not self._possible:
            return pc.utf8_trim_whitespace(cells) if self._is_id else pc.if_else(pc.equal(cells, ""), None, cells)
        if len(self._marks) > 1 or any(
            not is_sure and (mark != self._usual_mark or self._has_unmarked) for mark, is_sure in self._marks.items()
        ):
            raise DataError(f"{self._subject} could have decimal marks or thousands marks. Use a decimal point only.")
        if len(self._possible) == len(_PATTERNS):  # no cell is filled
            return pa.nulls(len(cells))
        kind = pa.int64() if "whole" in self._possible else pa.float64() if "number" in self._possible else pa.bool_()
        cells = cells if self._is_tidy else _tidied(cells)
        return pc.utf8_ltrim(pc.replace_substring(cells, ",", ".") if "," in self._marks else cells, "+").cast(kind)

    def _kinds(self, filled: pa.ChunkedArray) -> set[str]:
        return {kind for kind in self._possible if _all_match(filled, _PATTERNS[kind])}


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def _refuse_strays(filled: pa.ChunkedArray, subject: str) -> None:
    """One failed score must not turn all the others into text."""
    is_number = pc.match_substring_regex(filled, _PATTERNS["number"])
    numbers, strays = filled.filter(is_number), filled.filter(pc.invert(is_number))
    if len(numbers) > len(strays) and pc.any(pc.match_substring_regex(numbers, r"[.,]\d")).as_py():
        raise DataError(
            f"{subject} has {strays[0].as_py()!r:.40} among its numbers. Mend or empty such cells. "
            "If it is meant as text, use JSON Lines."
        )


def _tidied(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING)), None, cells)
