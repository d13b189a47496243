"""Reading a corpus's transcripts and tables by their role names. What is malformed is recorded, not raised."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import zip_longest

from ..errors import DamageError
from .inventory import Inventory
from .lines import read_lines
from .utterance import damage

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATORS = {"\t": "tabs", "|": "bars", ",": "commas"}


class TextReader:
    """A text that is absent has no lines. Damage of a `split` stops only conversions that include it."""

    def lines(
        self, inventory: Inventory, name: str, encoding: str = "utf-8", tab: str = " "
    ) -> Iterable[tuple[int, str]]:
        if not (file := inventory.texts.get(name)):
            return []
        try:
            return file.refetching(partial(read_lines, file, encoding, tab))
        except DamageError as error:
            inventory.unreadable[name] = damage(file.path, error)
            return []

    def text(self, inventory: Inventory, name: str, encoding: str = "utf-8") -> str | None:
        """Of a file that transcribes one utterance. None if it is absent or unreadable."""
        text = " ".join(line for _, line in self.lines(inventory, name, encoding))
        return text if name in inventory.texts and name not in inventory.unreadable else None

    def matches(
        self, inventory: Inventory, name: str, pattern: str, form: str, split: str | None = None, comment: str = "$"
    ) -> Iterator[re.Match[str]]:
        """Each line must be `pattern`, which `form` describes, unless it starts with the pattern `comment`."""
        fullmatch, is_comment = re.compile(pattern).fullmatch, re.compile(comment).match
        for number, line in self.lines(inventory, name):
            if match := fullmatch(line):
                yield match
            elif not is_comment(line):
                self.malformed(inventory, name, f"line {number} is not `{form}`", split)

    def rows(
        self,
        inventory: Inventory,
        name: str,
        separator: str,
        columns: Mapping[str, str],
        split: str | None = None,
        header: bool = False,
    ) -> Iterator[dict[str, str]]:
        """`columns` has a pattern for each one's cells. A header may add others, and its names come in lower case.

        Quotes are text, and never hide a separator or a line's end: a CSV reader would swallow rows after a stray one.
        """
        lines = self.lines(inventory, name, tab="\t")
        rows = ((number, cells) for number, line in lines if any(cells := _cells(line, separator)))
        names, between = list(columns), f"between {_SEPARATORS.get(separator, repr(separator))}"
        if header and name in inventory.texts and name not in inventory.unreadable:
            names = [cell.lower() for cell in next(rows, (0, []))[1]]
            if unclear := [column for column in columns if names.count(column) != 1]:
                cause = f"its first line should name the columns {between}, with one called {unclear[0]}"
                inventory.unreadable[name] = damage(inventory.texts[name].path, cause)
                return
        checks = [(column, re.compile(pattern).fullmatch) for column, pattern in columns.items()]
        for number, cells in rows:
            row = dict(zip_longest(names, cells[: len(names)], fillvalue=""))  # editors trim empty cells off the end
            if any(cells[len(names) :]):
                self.malformed(inventory, name, f"line {number} has more than {len(names)} cells {between}", split)
            elif wrong := [column for column, fullmatch in checks if not fullmatch(row[column])]:
                place = f"cell {names.index(wrong[0]) + 1} of {len(names)} {between}"
                self.malformed(inventory, name, f"line {number} has no valid {wrong[0]}, which is {place}", split)
            else:
                yield row

    def malformed(
        self, inventory: Inventory, name: str, cause: str, split: str | None = None, lost_id: str | None = None
    ) -> None:
        inventory.findings.append(damage(inventory.texts[name].path, cause, lost_id, split))


def _cells(line: str, separator: str) -> list[str]:
    """A CSV writer's quotes are undone where they cannot be text: around doubled ones, or around the first cell."""
    cells = [cell.strip() for cell in line.split(separator)]
    if '"' in line:
        quotes_all = bool(_QUOTED.fullmatch(cells[0]))
        for number, match in enumerate(map(_QUOTED.fullmatch, cells)):
            if match and (quotes_all or '""' in match[1]):
                cells[number] = match[1].replace('""', '"').strip()
    return cells
