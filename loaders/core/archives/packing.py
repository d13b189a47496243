"""Files as plain values, which take little room and are quick to store."""

import marshal
from operator import attrgetter
from typing import Any

from ..tables import DiskDict
from .files import File, KeptFile

type PackedFile = tuple[int, tuple[Any, ...]]

_KEPT = -1  # such a file has no home


class Packing:
    """Keeps what many files share: their kind, and their folder or archive."""

    def __init__(self) -> None:
        self._homes: list[tuple[Any, Any]] = []
        self._numbers: dict[tuple[Any, Any], int] = {}
        self._latest: tuple[Any, ...] = None, None, None, None, None  # neighbours mostly have one home

    def pack(self, file: File) -> PackedFile:
        kind, home, number, home_of, fields_of = self._latest
        if type(file) is not kind or home_of(file) is not home:
            if isinstance(file, KeptFile):
                return _KEPT, (file.path, file.size, file.data)
            path, size, home_field, *rest = (kind := type(file)).__match_args__  # type: ignore[misc]
            home, fields_of = getattr(file, home_field), attrgetter(path, size, *rest)
            if (number := self._numbers.setdefault((kind, home), len(self._homes))) == len(self._homes):
                self._homes.append((kind, home))
            self._latest = kind, home, number, attrgetter(home_field), fields_of
        return number, fields_of(file)

    def unpack(self, packed: PackedFile) -> File:
        number, fields = packed
        if number == _KEPT:
            return KeptFile(*fields)
        kind, home = self._homes[number]
        return kind(*fields[:2] + (home,) + fields[2:])  # noqa: RUF005 (this is the quickest way)


class FileDict(DiskDict[str, File]):
    def __init__(self) -> None:
        super().__init__()
        self._packing = Packing()

    def _encode(self, value: File) -> bytes:
        return marshal.dumps(self._packing.pack(value))

    def _decode(self, data: bytes) -> File:
        return self._packing.unpack(marshal.loads(data))
