"""Fetching the members of remote archives that are about to be read, in few requests and with little else."""

from collections import defaultdict
from collections.abc import Iterable

from .files import File, LooseFile
from .windows import Window, windows

_LARGEST_GAP = 64 << 10


def read_ahead(files: Iterable[File]) -> list[Window]:
    """Hold on to the result while the files are read."""
    ranges: dict[LooseFile, list[tuple[int, int]]] = defaultdict(list)
    for file in files:
        for stored, start, end in file.stored_ranges():
            if stored is not file and not stored.folder.is_local:
                ranges[stored].append((start, end))
    return [
        windows.add(Window(stored, start, stored.fetch(start, end - start)))
        for stored, its_ranges in ranges.items()
        for start, end in _merged(its_ranges)
    ]


def _merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start - merged[-1][1] <= _LARGEST_GAP:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
