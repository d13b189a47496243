"""NIST's segment time marks, the reference format of its scoring tool."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..inventory import Inventory
from ..texts import TextReader
from .long_form import SECONDS

IGNORED = "ignored in scoring"
_LINE = rf"(\w\S*)\s+([12AB])\s+(\S+)\s+({SECONDS})\s+({SECONDS})\s+<([^\s>]*)>(?:\s+(.*))?"
_FORM = "<file> <channel> <speaker> <start> <end> <<labels>> <words>"
_GENDERS = {"f": "f", "female": "f", "m": "m", "male": "m"}


class StmLine(NamedTuple):
    file: str
    channel: int
    speaker: str
    start: float
    end: float
    gender: str | None
    words: str

    @property
    def is_ignored(self) -> bool:
        return self.words.lower().startswith("ignore_time_segment_")


def read_stm(reader: TextReader, inventory: Inventory, name: str, split: str) -> Iterator[StmLine]:
    for match in reader.matches(inventory, name, _LINE, _FORM, split, comment=";;"):
        file, channel, speaker, start, end, labels, words = match.groups("")
        gender = next(filter(None, map(_GENDERS.get, re.split("[,_]", labels.lower()))), None)
        yield StmLine(file, int(channel in "2B"), speaker, float(start), float(end), gender, " ".join(words.split()))
