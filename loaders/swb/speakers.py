"""Who speaks on each side, from the LDC's tables. Their telephone numbers are never read, or quoted in an error."""

import re
from collections.abc import Callable, Iterable, Iterator

TABLES = {"call_con_tab.csv": "sides", "conv_tab.csv": "calls", "conv.tab": "calls", "caller_tab.csv": "callers"}

# Each table's first columns, which hold no free text. No pattern is wide enough for a telephone number.
_NUMBER, _OTHER = r"(\d{1,4})", r"\w*"
_COLUMNS = {
    "calls": (_NUMBER, _OTHER, _NUMBER, _NUMBER),
    "sides": (_NUMBER, "([AB])", _NUMBER),
    "callers": (_NUMBER, r"[\w ,;]*?(FEMALE|MALE)"),  # the columns between may be empty
}
_SEPARATOR = "(?: *[,;] *| +)"
_GENDERS = {"FEMALE": "f", "MALE": "m"}


class Speakers:
    def __init__(self, lines: Callable[[str], Iterable[tuple[int, str]]]) -> None:
        self.faults: list[tuple[str, str]] = []  # a table and what is wrong with it
        self.by_side: dict[str, str] = {}  # "2005A" -> "1169"
        self._lines = lines
        for call, side_a, side_b in self._rows("calls"):
            self.by_side |= {f"{call}A": side_a, f"{call}B": side_b}
        for call, side, caller in self._rows("sides"):
            self.by_side[call + side] = caller
        self.genders = {caller: _GENDERS[sex] for caller, sex in self._rows("callers")}

    def _rows(self, table: str) -> Iterator[tuple[str, ...]]:
        row = re.compile(_SEPARATOR.join(_COLUMNS[table]) + "(?:[ ,;]|$)", re.ASCII)
        for number, line in self._lines(table):
            if match := row.match(" ".join(line.upper().replace('"', "").split())):
                yield match.groups()
            elif re.search(r"\d", line):  # a header, or a spreadsheet's empty row, has no digit
                self.faults.append((table, f"line {number} is not a comma-separated row as the LDC publishes them"))
