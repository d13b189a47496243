"""The columns of a table that say which stretch of a file a row takes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...core.corpus import fold
from ...core.errors import DamageError
from ..document import Fields
from ..listed import Reference, seconds

_TIME_NAME = re.compile(
    r"(?:seg|segment|utt|t)?(?:(?P<start>start|begin|onset|offset)|(?P<end>end|stop)|(?P<duration>duration|dur|length))"
    r"(?:time|timestamp|seg)?[(\[]?(?:in)?(?:s|secs?|seconds|(?P<unit>ms|msec|milliseconds|sample|frame)s?)?[)\]]?"
)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_REMEDY = "Name the columns of times with --set start_column=NAME and end_column=NAME, or add start_column=none"


class TimeColumns(NamedTuple):
    start: str | None
    end: str | None
    duration: str | None
    are_stated: bool

    @classmethod
    def among(cls, names: Sequence[str], stated: dict[str, str | None]) -> TimeColumns | None:
        """By their names, except for those that the user has `stated`."""
        found: dict[str, str | None] = {"duration": None} if stated.get("end", "") is None else {}
        for role in "start", "end", "duration":
            rivals = [name for name in names if (match := _TIME_NAME.fullmatch(fold(name))) and match[role]]
            if len(rivals) > 1 and role not in stated and role != "duration":
                raise DamageError(f"{' and '.join(map(repr, rivals))} could each hold the {role}. {_REMEDY}")
            found.setdefault(role, stated.get(role, min(rivals, key=str.lower, default=None)))
        return cls(**found, are_stated=bool(stated)) if found["start"] or found["end"] else None


class Times:
    """Seconds with a decimal point or a decimal comma. The file as a whole must show which it uses."""

    def __init__(self) -> None:
        self._certain: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def cut(self, audio: Reference, place: str, fields: Fields, columns: TimeColumns) -> Reference:
        """A row with no times is the whole file. Times that nobody has asked for may say only where it came from."""
        start, end, duration, are_stated = columns
        if all(fields[name] in (None, "") for name in (start, end) if name):
            return audio
        names = start, end or duration
        try:
            first, last = (self._parse(place, fields, name) if name else None for name in names)
            if first and last is None and not are_stated:
                raise DamageError(f"it has a {start} and no end, so its file may have been cut already")
            units = {_unit(name) for name in names if name}
            if "frame" in units or ("sample" in units and len(units) > 1):
                raise DamageError("its times must all be in seconds or milliseconds, or all in samples")
            last = last if end or last is None else (first or 0) + last
            return audio.cut(first or 0.0, last, counts_samples="sample" in units, may_be_cut=not are_stated)
        except DamageError as error:
            raise error if are_stated else DamageError(f"{error}. {_REMEDY}") from None

    def doubt(self, has_semicolons: bool) -> str | None:
        """Spreadsheets write semicolons where the comma is the decimal mark."""
        is_only_mark = len(self._certain | self._doubtful.keys()) == 1
        for mark, example in self._doubtful.items():
            if mark not in self._certain and not (is_only_mark and (mark == "." or has_semicolons)):
                return example
        return None

    def _parse(self, place: str, fields: Fields, name: str) -> float:
        if isinstance(value := fields[name], str):
            if clock := _CLOCK.fullmatch(value := value.strip()):
                return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
            for mark in ".,":
                if mark in value and _MAYBE_THOUSANDS.fullmatch(value):
                    if _unit(name):
                        raise DamageError(f"its {name} is {value}. Write it without a thousands mark")
                    self._doubtful.setdefault(mark, f"{place}: {value}")
                elif mark in value:
                    self._certain.add(mark)
            value = value.replace(",", ".") if value.count(",") == 1 and "." not in value else value
        return seconds(value, name) / (1000 if _unit(name).startswith("m") else 1)


def _unit(name: str) -> str:
    """Empty for seconds."""
    match = _TIME_NAME.fullmatch(fold(name))
    return (match and match["unit"]) or ""
