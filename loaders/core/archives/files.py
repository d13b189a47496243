"""A file that can be read by position, wherever it lies. Files are small, picklable references."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from isal import isal_zlib

from ..errors import DamageError, MissingFileError, StorageError
from ..storage import Cursor, Fetchable, Folder
from . import prefetch

MAX_MEMBER_SIZE = 1 << 30
CHUNK_SIZE = 1 << 20


@dataclass(slots=True, eq=False)
class File(Fetchable):
    """Each kind's first field of its own leads to the bytes, and the rest are plain values."""

    path: str  # for people: relative to the input, through any archives
    size: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        """Changes whenever the content does."""
        raise NotImplementedError

    @property
    def place(self) -> tuple[str, int]:
        """Files sorted by this are read front to back."""
        return self.path, 0

    @property
    def is_seekable(self) -> bool:
        return True

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        return self._read(start, max(0, self.size - start if size is None else min(size, self.size - start)))

    def _read(self, start: int, size: int) -> bytes:
        raise NotImplementedError

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        """What reading from `start` to `end` takes from the files of a folder."""
        return iter(())

    def forget_fetched(self) -> bool:
        remote = [stored for stored, _, _ in self.stored_ranges() if not stored.folder.is_local]
        for stored in remote:
            prefetch.forget(stored)
        return bool(remote)

    def chunks(self) -> Iterator[bytes]:
        """From front to back, for a file that is too large for memory. Damage may show only at the end."""
        return (self.read(start, CHUNK_SIZE) for start in range(0, self.size, CHUNK_SIZE))

    def open(self, buffer_size: int = 1 << 16) -> io.BufferedReader:
        return io.BufferedReader(Cursor(self.read, self.size), buffer_size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and (self.path, self.place, self.stamp) == (other.path, other.place, other.stamp)

    def __hash__(self) -> int:
        return hash(self.path)

    def __reduce__(self) -> tuple[type[File], tuple[Any, ...]]:
        return type(self), _getter(self.__match_args__)(self)


@cache
def _getter(names: tuple[str, ...]) -> Callable[[File], tuple[Any, ...]]:
    return attrgetter(*names)


@dataclass(slots=True, eq=False)
class LooseFile(File):
    folder: Folder
    stored_as: str
    version: str

    @property
    def stamp(self) -> str:
        return self.version

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        yield self, start, self.size if end is None else min(end, self.size)

    def fetch(self, start: int, size: int) -> bytes:
        """Straight from the folder, and short if the file is."""
        try:
            return self.folder.read(self.stored_as, start, size)
        except MissingFileError:
            if self.version:  # it was there when listed, so this says nothing about its content
                raise StorageError(
                    f"{self.folder.locate(self.stored_as)}: was there, and now cannot be found. "
                    "Check that it stays in place and that every worker sees it at this path, then run again."
                ) from None
            raise DamageError("the file is gone, or is a broken link") from None

    def _read(self, start: int, size: int) -> bytes:
        data = self.fetch(start, size) if self.folder.is_local else prefetch.read(self, start, size)
        if len(data) < size:
            raise DamageError(f"it is cut off, or was changed during the run: it should have {self.size} bytes")
        return data


@dataclass(slots=True, eq=False)
class KeptFile(File):
    """In memory, because its archive cannot be read by position."""

    data: bytes

    @property
    def stamp(self) -> str:
        return str(isal_zlib.crc32(self.data))

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        return self.data[start : None if size is None else start + size]


@dataclass(slots=True, eq=False)
class Extent(File):
    """A stretch of another file, such as a member of a plain tar."""

    parent: File
    offset: int

    @property
    def stamp(self) -> str:
        return self.parent.stamp

    @property
    def place(self) -> tuple[str, int]:
        return self.parent.path, self.offset

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        return self.parent.stored_ranges(self.offset + start, self.offset + (self.size if end is None else end))

    def _read(self, start: int, size: int) -> bytes:
        return self.parent.read(self.offset + start, size)


@dataclass(slots=True, eq=False)
class CompressedTarMember(Extent):
    """A member of a compressed tar, which only a pass over the whole archive can reach."""

    @property
    def is_seekable(self) -> bool:
        return False

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        return self.parent.stored_ranges()

    def _read(self, start: int, size: int) -> bytes:
        raise io.UnsupportedOperation(f"{self.path} cannot be read by position")


def check_size(size: int, subject: str = "it") -> None:
    if size > MAX_MEMBER_SIZE:
        raise DamageError(f"{subject} holds {size} bytes, and the limit for one file is {MAX_MEMBER_SIZE}")


def read_ahead(files: Iterable[File]) -> list[prefetch.Prefetched]:
    """Fetch the members of remote archives in few requests. Hold on to the result while they are read."""
    ranges = (each for file in files for each in file.stored_ranges() if each[0] is not file)
    return prefetch.fetch_ranges(each for each in ranges if not each[0].folder.is_local)
