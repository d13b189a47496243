"""File objects, for the libraries that want one."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from .faults import explained


class Cursor(io.RawIOBase):
    """Over `size` bytes that `read(start, size)` gives."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("negative seek position")
        self._position = position
        return position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._read(self._position, max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@contextmanager
def temporary_file() -> Iterator[IO[bytes]]:
    """It has no name, so a kill leaves nothing behind."""
    with explained(f"a temporary file in {tempfile.gettempdir()}"), tempfile.TemporaryFile() as file:
        yield file
