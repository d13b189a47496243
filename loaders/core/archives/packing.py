"""Files as plain values, which take little room and are quick to store."""

import marshal
from typing import Any

from ..tables import DiskDict
from .files import File, KeptFile

type PackedFile = tuple[Any, ...]


class Packing:
    """Keeps what many files share: their kind, and their folder or archive."""

    def __init__(self) -> None:
        self._homes: list[tuple[Any, ...]] = []
        self._numbers: dict[tuple[Any, ...], int] = {}

    def pack(self, file: File) -> PackedFile:
        kind, (path, size, *rest) = file.__reduce__()
        home = (kind,) if kind is KeptFile else (kind, rest.pop(0))
        number = self._numbers.setdefault(home, len(self._homes))
        if number == len(self._homes):
            self._homes.append(home)
        return number, path, size, *rest

    def unpack(self, packed: PackedFile) -> File:
        number, path, size, *rest = packed
        kind, *home = self._homes[number]
        return kind(path, size, *home, *rest)


class FileDict(DiskDict[str, File]):
    def __init__(self) -> None:
        super().__init__()
        self._packing = Packing()

    def _encode(self, value: File) -> bytes:
        return marshal.dumps(self._packing.pack(value))

    def _decode(self, data: bytes) -> File:
        return self._packing.unpack(marshal.loads(data))
