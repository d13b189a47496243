"""Room on disk for bytes that are too many to hold."""

import os
import weakref
from collections.abc import Iterable

from ..storage import temporary_file
from .files import File


class Spill(File):
    """In a temporary file, which lasts for as long as this is referred to."""

    def __init__(self, chunks: Iterable[bytes], path: str = "") -> None:
        with temporary_file() as out:
            out.writelines(chunks)
            super().__init__(path, out.tell())
            self._descriptor = os.dup(out.fileno())
            weakref.finalize(self, os.close, self._descriptor)

    def _read(self, start: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, start)
