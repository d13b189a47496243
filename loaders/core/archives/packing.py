"""Files as plain values, which take little room and are quick to store."""

import marshal
from typing import Any

from ..tables import DiskDict
from .files import File, KeptFile

type PackedFile = tuple[Any, ...]

_KEPT = -1  # such a file has no home


class Packing:
    """Keeps what many files share: their kind, and their folder or archive."""

    def __init__(self) -> None:
        self._homes: list[tuple[Any, ...]] = []
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._latest: tuple[Any, Any, int] = None, None, 0  # spares hashing a home for each file

    def pack(self, file: File) -> PackedFile:
        if isinstance(file, KeptFile):
            return _KEPT, file.path, file.size, file.data
        kind, fields = file.__reduce__()
        latest_kind, latest_home, number = self._latest
        if fields[2] is not latest_home or kind is not latest_kind:
            if (number := self._numbers.setdefault((kind, fields[2]), len(self._homes))) == len(self._homes):
                self._homes.append((kind, fields[2]))
            self._latest = kind, fields[2], number
        return number, fields[0], fields[1], fields[3:]

    def unpack(self, packed: PackedFile) -> File:
        number, path, size, rest = packed
        if number == _KEPT:
            return KeptFile(path, size, rest)
        kind, home = self._homes[number]
        return kind(path, size, home, *rest)


class FileDict(DiskDict[str, File]):
    def __init__(self) -> None:
        super().__init__()
        self._packing = Packing()

    def _encode(self, value: File) -> bytes:
        return marshal.dumps(self._packing.pack(value))

    def _decode(self, data: bytes) -> File:
        return self._packing.unpack(marshal.loads(data))
