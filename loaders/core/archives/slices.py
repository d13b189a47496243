"""The byte slices in which AI Hub delivers a zip."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import DamageError
from .files import File, LooseFile

SLICE = re.compile(r"(.*\.zip)\.part(\d+)", re.IGNORECASE | re.DOTALL)
_MOST_NAMED = 20


@dataclass(slots=True, eq=False)
class JoinedFile(File):
    parts: list[File]

    @property
    def stamp(self) -> str:
        return ",".join(part.stamp for part in self.parts)

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        for part, first, last in self._overlaps(start, self.size if end is None else end):
            yield from part.stored_ranges(first, last)

    def _read(self, start: int, size: int) -> bytes:
        return b"".join([part.read(first, last - first) for part, first, last in self._overlaps(start, start + size)])

    def _overlaps(self, start: int, end: int) -> Iterator[tuple[File, int, int]]:
        for part in self.parts:
            if start < part.size and end > 0:
                yield part, max(0, start), min(end, part.size)
            start, end = start - part.size, end - part.size


def join(path: str, slices: dict[int, File]) -> JoinedFile:
    """`slices` is keyed by the byte offset that ends each name."""
    slices, name = dict(sorted(slices.items())), path.rpartition("/")[2]
    full_size = max(1, *(part.size for part in slices.values()))
    faults, end, previous = [], 0, 0
    for offset, part in slices.items():
        if offset < end or (offset - end) % full_size:
            faults.append(f"the slice {name}.part{previous} has the wrong size, or {name}.part{end} is missing")
        else:
            faults += [f"the slice {name}.part{gap} is missing" for gap in range(end, offset, full_size)[:_MOST_NAMED]]
        end, previous = offset + part.size, offset
    if faults:
        raise DamageError("; ".join(faults))
    return JoinedFile(path, end, list(slices.values()))
