"""Files as plain values, which take little room and are quick to store."""

import pickle
from operator import attrgetter
from typing import Any

from msgspec import msgpack

from ..tables import DiskDict
from .files import File, KeptFile

type PackedFile = tuple[int, tuple[Any, ...]]

_KEPT = -1  # such a file has no home
_PICKLED = pickle.PROTO[0]  # no array of MessagePack begins so
_to_msgpack, _from_msgpack = msgpack.Encoder().encode, msgpack.Decoder().decode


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
        return kind(fields[0], fields[1], home, *fields[2:])


class FileDict(DiskDict[str, File]):
    def __init__(self) -> None:
        super().__init__()
        self._packing = Packing()

    def _encode(self, value: File) -> bytes:
        try:
            return _to_msgpack(self._packing.pack(value))
        except UnicodeEncodeError:  # file names need not be text. This takes five times as long
            return pickle.dumps(self._packing.pack(value))

    def _decode(self, data: bytes) -> File:
        return self._packing.unpack(pickle.loads(data) if data[0] == _PICKLED else _from_msgpack(data))
