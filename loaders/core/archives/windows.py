"""Stretches of remote files that were fetched ahead of need. Each serves reads for as long as it is referred to."""

import threading
from collections import deque
from dataclasses import dataclass
from weakref import WeakSet

BLOCK = 4 << 20


@dataclass(slots=True, eq=False, weakref_slot=True)
class Window:
    file: object
    start: int
    data: bytes


class Windows:
    def __init__(self) -> None:
        self._open = WeakSet[Window]()
        self._recent = deque[Window](maxlen=4)
        self._lock = threading.Lock()

    def add(self, window: Window, keep: bool = False) -> Window:
        """With `keep`, it lasts until a few more have been kept."""
        with self._lock:
            self._open.add(window)
            if keep:
                self._recent.append(window)
        return window

    def read(self, file: object, start: int, size: int) -> bytes | None:
        with self._lock:
            for window in self._open:
                if window.file == file and 0 <= (skip := start - window.start) <= len(window.data) - size:
                    return window.data[skip : skip + size]
        return None

    def forget(self, file: object) -> None:
        with self._lock:
            self._open -= {window for window in self._open if window.file == file}


windows = Windows()
