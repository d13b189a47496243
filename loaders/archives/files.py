"""A file that can be read by position, wherever it lies. Files are small, picklable references."""

import io
import struct
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import deflate
from isal import isal_zlib

from ..errors import DamageError, MissingFileError, StorageError
from ..storage.folder import Folder

MAX_MEMBER_SIZE = 1 << 30
_REMOTE_BLOCK = 4 << 20
_ZIP_HEADER = struct.Struct("<4s2xH18xHH")
_ZIP_HEADER_ROOM = 1 << 10  # enough for the usual name and extra fields


@dataclass(slots=True, eq=False, weakref_slot=True)
class File:
    """Each kind's first field of its own says where the bytes are, and the rest are plain values."""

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

    def open(self, buffer_size: int = 1 << 16) -> io.BufferedReader:
        return io.BufferedReader(_Cursor(self), buffer_size)

    def __reduce__(self) -> tuple[type["File"], tuple[Any, ...]]:
        return type(self), tuple([getattr(self, field) for field in self.__match_args__])


@dataclass(slots=True, eq=False)
class LooseFile(File):
    folder: Folder
    stored_as: str
    version: str

    @property
    def stamp(self) -> str:
        return self.version

    def _read(self, start: int, size: int) -> bytes:
        block, skip = divmod(start, _REMOTE_BLOCK)
        try:
            if self.folder.is_local or self.size <= _REMOTE_BLOCK or skip + size > _REMOTE_BLOCK:
                return self.folder.read(self.stored_as, start, size)
            return _remote_block(self, block)[skip : skip + size]
        except MissingFileError:
            if self.version:  # it was there when listed, so this says nothing about its content
                raise StorageError(
                    f"{self.folder.locate(self.stored_as)}: was there, and now cannot be found. "
                    "Check that it stays in place and that every worker sees it at this path, then run again."
                ) from None
            raise DamageError("the file is gone, or is a broken link") from None


@lru_cache(maxsize=4)
def _remote_block(file: LooseFile, number: int) -> bytes:
    """Neighbouring members of a remote archive share a request."""
    start = number * _REMOTE_BLOCK
    return file.folder.read(file.stored_as, start, min(_REMOTE_BLOCK, file.size - start))


@dataclass(slots=True, eq=False)
class KeptFile(File):
    """In memory, because its archive cannot be read by position."""

    data: bytes

    @property
    def stamp(self) -> str:
        return str(isal_zlib.crc32(self.data))

    def _read(self, start: int, size: int) -> bytes:
        return self.data[start : start + size]


@dataclass(slots=True, eq=False)
class JoinedFile(File):
    parts: list[File]

    @property
    def stamp(self) -> str:
        return ",".join(part.stamp for part in self.parts)

    def _read(self, start: int, size: int) -> bytes:
        pieces = []
        for part in self.parts:
            if start < part.size and size > 0:
                pieces.append(part.read(start, size))
                size -= len(pieces[-1])
            start = max(0, start - part.size)
        return b"".join(pieces)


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

    def _read(self, start: int, size: int) -> bytes:
        return self.parent.read(self.offset + start, size)


@dataclass(slots=True, eq=False)
class SealedFile(Extent):
    """A member of a compressed tar, which only a pass over the whole archive can reach."""

    @property
    def is_seekable(self) -> bool:
        return False

    def _read(self, start: int, size: int) -> bytes:
        raise io.UnsupportedOperation(f"{self.path} cannot be read by position")


@dataclass(slots=True, eq=False)
class ZipMember(Extent):
    packed_size: int
    method: int
    crc: int

    @property
    def is_seekable(self) -> bool:
        return False

    def packed(self) -> Extent:
        """The bytes as they lie in the archive."""
        start = self._header_size(self.parent.read(self.offset, _ZIP_HEADER_ROOM))
        return Extent(self.path, self.packed_size, self.parent, self.offset + start)

    def _header_size(self, head: bytes) -> int:
        if len(head) < _ZIP_HEADER.size or head[:4] != b"PK\3\4":
            raise DamageError("its header in the zip is broken")
        if self.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DamageError("it is encrypted, or compressed by a method other than deflate; unpack the zip first")
        _, flags, name_size, extra_size = _ZIP_HEADER.unpack_from(head)
        name_end = _ZIP_HEADER.size + name_size
        name = (head if name_end <= len(head) else self.parent.read(self.offset, name_end))[_ZIP_HEADER.size : name_end]
        # No checksum covers a name, and a flipped digit would give this audio another utterance's transcript.
        if _ascii(zip_name(name, flags)) != _ascii(self.path[len(self.parent.path) + 1 :]):
            raise DamageError("the zip gives it two different names")
        return name_end + extra_size

    def _read(self, start: int, size: int) -> bytes:
        check_size(max(self.size, self.packed_size))
        block = self.parent.read(self.offset, _ZIP_HEADER_ROOM + self.packed_size)
        skip = self._header_size(block)
        data = memoryview(block)[skip : skip + self.packed_size] if skip <= _ZIP_HEADER_ROOM else self.packed().read()
        try:
            if self.method == zipfile.ZIP_DEFLATED:
                data = memoryview(deflate.deflate_decompress(data, self.size + 1))
        except deflate.DeflateError:
            raise DamageError("it cannot be inflated to the size and checksum that the zip states") from None
        if len(data) != self.size or isal_zlib.crc32(data) != self.crc:
            raise DamageError("it does not match its checksum in the zip")
        return bytes(data[start : start + size])


def zip_name(name: bytes, flags: int) -> str:
    return name.decode("utf-8" if flags & 1 << 11 or name.isascii() else "cp437", "replace").replace("\\", "/")


def _ascii(name: str) -> bytes:
    """The part on which archivers agree."""
    return name.encode("ascii", "ignore")


def check_size(size: int, subject: str = "it") -> None:
    if size > MAX_MEMBER_SIZE:
        raise DamageError(f"{subject} holds {size} bytes, and the limit for one file is {MAX_MEMBER_SIZE}")


class _Cursor(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("negative seek position")
        self._position = position
        return position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._file.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
