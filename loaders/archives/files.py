"""A file that can be read by position, wherever it lies. Files are small, picklable references."""

import io
import struct
import zipfile
from dataclasses import dataclass
from functools import lru_cache

from isal import isal_zlib

from ..errors import DamageError, MissingFileError, StorageError
from ..storage.folder import Folder

MAX_MEMBER_SIZE = 1 << 30
_REMOTE_BLOCK = 4 << 20
_ZIP_HEADER = struct.Struct("<4s22xHH")


@dataclass(slots=True, eq=False)
class File:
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
        header = self.parent.read(self.offset, _ZIP_HEADER.size)
        if len(header) < _ZIP_HEADER.size or header[:4] != b"PK\3\4":
            raise DamageError("its header in the zip is broken")
        if self.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DamageError("it is encrypted, or compressed by a method other than deflate; unpack the zip first")
        _, name_size, extra_size = _ZIP_HEADER.unpack(header)
        return Extent(self.path, self.packed_size, self.parent, self.offset + len(header) + name_size + extra_size)

    def _read(self, start: int, size: int) -> bytes:
        check_size(max(self.size, self.packed_size))
        data = self.packed().read()
        try:
            if self.method == zipfile.ZIP_DEFLATED:
                data = isal_zlib.decompressobj(-15).decompress(data, self.size + 1)
        except isal_zlib.error:
            raise DamageError("it cannot be inflated") from None
        if len(data) != self.size or isal_zlib.crc32(data) != self.crc:
            raise DamageError("it does not match its checksum in the zip")
        return data[start : start + size]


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
