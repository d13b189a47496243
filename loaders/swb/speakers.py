"""Who speaks on each side, from the LDC's tables. Their telephone numbers are never read, or quoted in an error."""

import csv
from collections.abc import Callable, Iterator

TABLES = {"call_con_tab.csv": "sides", "conv_tab.csv": "calls", "conv.tab": "calls", "caller_tab.csv": "callers"}
_GENDERS = {"FEMALE": "f", "MALE": "m"}


class Speakers:
    def __init__(self, lines: Callable[[str], list[tuple[int, str]]]) -> None:
        self.faults: list[tuple[str, str]] = []  # a table and what is wrong with it
        self.by_side: dict[str, str] = {}  # "2005A" -> "1169"
        self._lines = lines
        for call, _, side_a, side_b in self._rows("calls", 4, numbers=(0, 2, 3)):
            self.by_side |= {f"{call}A": side_a, f"{call}B": side_b}
        for call, side, caller in self._rows("sides", 3, numbers=(0, 2)):
            self.by_side[call + side.upper()] = caller
        self.genders = {row[0]: _GENDERS.get(row[3].upper()) for row in self._rows("callers", 4, numbers=(0,))}

    def _rows(self, table: str, width: int, numbers: tuple[int, ...]) -> Iterator[list[str]]:
        for number, line in self._lines(table):
            row = [field.strip() for field in next(csv.reader([line], skipinitialspace=True))][:width]
            if len(row) == width and all(row[column].isdigit() and len(row[column]) <= 4 for column in numbers):
                yield row
            elif any(row):
                self.faults.append((table, f"line {number} is not a comma-separated row as the LDC publishes them"))
