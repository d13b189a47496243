"""Bytes of remote files that are fetched ahead of need, so that neighbouring members of an archive share a request."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol
from weakref import WeakSet

from ..spans import coalesce

_REQUEST_SIZE = 4 << 20
_LARGEST_GAP = 64 << 10


class Remote(Protocol):
    path: str
    size: int

    def fetch(self, start: int, size: int) -> bytes: ...


@dataclass(eq=False)
class Prefetched:
    """It serves reads for as long as it is referred to."""

    file: Remote
    start: int
    data: bytes


_alive = WeakSet[Prefetched]()
_recent = deque[Prefetched](maxlen=4)
_lock = threading.Lock()


def fetch_ranges(ranges: Iterable[tuple[Remote, int, int]]) -> list[Prefetched]:
    """Each is a file, a start and an end."""
    ordered = sorted(ranges, key=lambda each: (each[0].path, each[1]))
    spans = coalesce(ordered, lambda each: (each[0], each[1], each[2] - each[1]), _LARGEST_GAP)
    return [_fetch(span.file, span.start, span.end) for span in spans]


def read(file: Remote, start: int, size: int) -> bytes:
    with _lock:
        for each in _alive:
            if each.file == file and 0 <= (skip := start - each.start) <= len(each.data) - size:
                return each.data[skip : skip + size]
    skip = start % _REQUEST_SIZE
    if file.size <= _REQUEST_SIZE or skip + size > _REQUEST_SIZE:
        return file.fetch(start, size)
    _recent.append(around := _fetch(file, start - skip, min(start - skip + _REQUEST_SIZE, file.size)))
    return around.data[skip : skip + size]


def forget(file: Remote) -> None:
    with _lock:
        _alive.difference_update([each for each in _alive if each.file == file])


def _fetch(file: Remote, start: int, end: int) -> Prefetched:
    fetched = Prefetched(file, start, file.fetch(start, end - start))
    with _lock:
        _alive.add(fetched)
    return fetched
