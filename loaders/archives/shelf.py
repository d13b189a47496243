"""Files by name, in the same memory however many there are."""

import marshal
from collections.abc import Iterator, Mapping
from weakref import WeakValueDictionary

from ..storage.overflow import OverflowDict
from .files import File
from .packing import Packing


class Shelf(Mapping[str, File]):
    """Lists its names in order."""

    def __init__(self) -> None:
        self._entries = OverflowDict()
        self._packing = Packing()
        self._in_use: WeakValueDictionary[int, File] = WeakValueDictionary()  # files are told apart by identity
        self._claimed = bytearray(1)  # by entry number, and those start at 1

    def add(self, name: str, file: File) -> bool:
        """False, with nothing changed, if the name is taken."""
        if is_new := self._entries.add(name, self._pack(file)):
            self._claimed.append(False)
        return is_new

    def replace(self, name: str, file: File) -> None:
        self._entries.replace(name, self._pack(file))
        self._in_use.clear()

    def claim(self, name: str) -> File | None:
        """Like `get`, and notes that a transcript mentions the file."""
        if not (entry := self._entries.find(name)):
            return None
        self._claimed[entry[0]] = True
        return self._unpack(*entry)

    def unclaimed(self) -> Iterator[str]:
        return (name for number, name in self._entries.numbered_keys() if not self._claimed[number])

    def __getitem__(self, name: str) -> File:
        if not (entry := self._entries.find(name)):
            raise KeyError(name)
        return self._unpack(*entry)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._entries.find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (name for _, name in self._entries.numbered_keys())

    def __len__(self) -> int:
        return len(self._claimed) - 1

    def _pack(self, file: File) -> bytes:
        return marshal.dumps(self._packing.pack(file))

    def _unpack(self, entry_number: int, packed: bytes) -> File:
        if not (file := self._in_use.get(entry_number)):
            file = self._in_use[entry_number] = self._packing.unpack(marshal.loads(packed))
        return file
