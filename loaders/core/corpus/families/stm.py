"""NIST's segment time marks, the reference format of its scoring tool."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from ..inventory import Inventory
from ..texts import TextReader
from .long_form import SECONDS

IGNORED = "ignored in scoring"
STM_FORM = "<file> <channel> <speaker> <start> <end> <<labels>> <words>"
_LINE = rf"(?!;;)(\S+)\s+(%s)\s+(\S+)\s+({SECONDS})\s+({SECONDS})(?:\s+<([^<>]*)>)?(?:\s+(.*))?"
STM_LINE, _OF_TWO_CHANNELS = _LINE % r"\S+", _LINE % "[12AB]"
_SIDES = {"A": 0, "B": 1}
_GENDERS = {"f": "f", "female": "f", "m": "m", "male": "m"}


class StmLine(NamedTuple):
    file: str
    channel: int | None  # from 0. None where it has a name of another kind
    speaker: str
    start: float
    end: float
    gender: str | None
    words: str

    @classmethod
    def of(cls, match: re.Match[str]) -> Self:
        file, side, speaker, start, end, labels, words = match.groups("")
        channel = max(0, int(side) - 1) if side.isdecimal() else _SIDES.get(side.upper())
        gender = next(filter(None, map(_GENDERS.get, re.split("[,_]", labels.lower()))), None)
        return cls(file, channel, speaker, float(start), float(end), gender, " ".join(words.split()))

    @property
    def is_ignored(self) -> bool:
        return self.words.lower().startswith("ignore_time_segment_")


def read_stm(reader: TextReader, inventory: Inventory, name: str, split: str) -> Iterator[StmLine]:
    return map(StmLine.of, reader.matches(inventory, name, _OF_TWO_CHANNELS, STM_FORM, split, comment=";;"))
