"""A member of a zip, which is handed out only with its name, size and checksum checked."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import deflate
from isal import isal_zlib

from ..errors import DamageError
from .files import CHUNK_SIZE, Extent, LooseFile, check_size

_ZIP_HEADER = struct.Struct("<4s2xH18xHH")
_ZIP_HEADER_ROOM = 1 << 10  # enough for the usual name and extra fields
TWO_NAMES = "the zip gives it two different names"
_NOT_INFLATED = "it cannot be inflated to the size and checksum that the zip states"


@dataclass(slots=True, eq=False)
class ZipMember(Extent):
    packed_size: int
    method: int
    crc: int

    @property
    def is_seekable(self) -> bool:
        return False

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        return self.parent.stored_ranges(self.offset, self.offset + _ZIP_HEADER_ROOM + self.packed_size)

    def packed(self) -> Extent:
        """The bytes as they lie in the archive."""
        start = self._header_size(self.parent.read(self.offset, _ZIP_HEADER_ROOM))
        return Extent(self.path, self.packed_size, self.parent, self.offset + start)

    def chunks(self) -> Iterator[bytes]:
        packed, size, crc = self.packed().chunks(), 0, 0
        for chunk in _inflate(packed) if self.method == zipfile.ZIP_DEFLATED else packed:
            size, crc = size + len(chunk), isal_zlib.crc32(chunk, crc)
            if size > self.size:
                break
            yield chunk
        self._check(size, crc)

    def _check(self, size: int, crc: int) -> None:
        if size != self.size or crc != self.crc:
            raise DamageError("it does not match its checksum in the zip")

    def own_path(self) -> str | None:
        """As its own header gives it. `path` comes from the zip's directory, and no checksum covers either."""
        with suppress(DamageError):
            return f"{self.parent.path}/{self._header(self.parent.read(self.offset, _ZIP_HEADER_ROOM))[0]}"
        return None

    def _header(self, head: bytes) -> tuple[str, int]:
        """The name in it, and its size."""
        if len(head) < _ZIP_HEADER.size or head[:4] != b"PK\3\4":
            raise DamageError("its header in the zip is broken")
        _, flags, name_size, extra_size = _ZIP_HEADER.unpack_from(head)
        name_end = _ZIP_HEADER.size + name_size
        name = (head if name_end <= len(head) else self.parent.read(self.offset, name_end))[_ZIP_HEADER.size : name_end]
        return zip_name(name, flags), name_end + extra_size

    def _header_size(self, head: bytes) -> int:
        name, size = self._header(head)
        if self.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DamageError("it is encrypted, or compressed by a method other than deflate; unpack the zip first")
        # A flipped digit would give this audio another utterance's transcript.
        if _ascii(name) != _ascii(self.path[len(self.parent.path) + 1 :]):
            raise DamageError(TWO_NAMES)
        return size

    def _read(self, start: int, size: int) -> bytes:
        check_size(max(self.size, self.packed_size))
        block = self.parent.read(self.offset, _ZIP_HEADER_ROOM + self.packed_size)
        skip = self._header_size(block)
        data = memoryview(block)[skip : skip + self.packed_size] if skip <= _ZIP_HEADER_ROOM else self.packed().read()
        try:
            if self.method == zipfile.ZIP_DEFLATED:
                data = memoryview(deflate.deflate_decompress(data, self.size + 1))
        except deflate.DeflateError:
            raise DamageError(_NOT_INFLATED) from None
        self._check(len(data), isal_zlib.crc32(data))
        return bytes(data[start : start + size])


def _inflate(packed: Iterator[bytes]) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(-15)
    try:
        while not inflater.eof:
            chunk = inflater.unconsumed_tail or next(packed, b"")
            if not (data := inflater.decompress(chunk, CHUNK_SIZE)) and not chunk:
                return
            yield data
    except isal_zlib.error:
        raise DamageError(_NOT_INFLATED) from None


def zip_name(name: bytes, flags: int) -> str:
    return name.decode("utf-8" if flags & 1 << 11 or name.isascii() else "cp437", "replace").replace("\\", "/")


def _ascii(name: str) -> bytes:
    """The part on which archivers agree."""
    return name.encode("ascii", "ignore")
