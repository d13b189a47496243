"""The directory at the end of a zip, an entry at a time. `zipfile` holds all of it: 400 MB for KsponSpeech."""

import struct
from collections.abc import Iterator

from ..errors import DamageError
from .files import File
from .slices import SLICE as SLICE
from .slices import JoinedFile
from .slices import join as join
from .zip_member import ZipMember, zip_name

_END = struct.Struct("<4sH4xHLL2x")
_END_64 = struct.Struct("<4s12xL12xQQQ4s16x")  # with the record that points to it
_ENTRY = struct.Struct("<4s4xHH4xLLLHHH8xL")
_LONGEST_COMMENT = 1 << 16
_SEE_ZIP_64 = 0xFFFFFFFF
_ENCRYPTED = -1


def members(archive: File) -> Iterator[ZipMember]:
    try:
        yield from _read_directory(archive)
    except ValueError, struct.error:
        if isinstance(archive, JoinedFile):
            raise DamageError(f"it is cut off: the slice {archive.name}.part{archive.size} is missing") from None
        raise DamageError("it is cut off, or is not a zip") from None


def _read_directory(archive: File) -> Iterator[ZipMember]:
    """Raises ValueError or struct.error where it is broken."""
    start, end, stated_start, stated_count = _locate(archive)
    (directory := archive.open(1 << 18)).seek(start)
    position, count = start, 0
    while position < end:
        mark, flags, method, crc, packed_size, size, *lengths, offset = _ENTRY.unpack(directory.read(_ENTRY.size))
        if mark != b"PK\1\2":
            raise ValueError
        tail = directory.read(sum(lengths))  # a name, extra fields and a comment
        position, count = position + _ENTRY.size + sum(lengths), count + 1
        if _SEE_ZIP_64 in (size, packed_size, offset):
            size, packed_size, offset = _widen([size, packed_size, offset], tail[lengths[0] :][: lengths[1]])
        if offset > start:
            raise ValueError
        if not (name := zip_name(tail[: lengths[0]], flags)).endswith("/") or size:
            offset += start - stated_start  # a program can come first
            method = _ENCRYPTED if flags & 1 else method
            yield ZipMember(f"{archive.path}/{name}", size, archive, offset, packed_size, method, crc)
    # Without the wide fields, archivers let the count wrap around, or stop it at its limit.
    if position != end or stated_count not in (count, count & 0xFFFF, min(count, 0xFFFF)):
        raise ValueError


def _locate(archive: File) -> tuple[int, int, int, int]:
    """Where the directory starts and ends, where the zip says that it starts, and its number of entries."""
    tail = archive.read(max(0, archive.size - _LONGEST_COMMENT - _END.size - _END_64.size))
    end = tail.rindex(b"PK\5\6", 0, len(tail) - _END.size + 4)
    _, volume, count, size, stated_start = _END.unpack_from(tail, end)
    if end >= _END_64.size:
        first_mark, *wide, second_mark = _END_64.unpack_from(tail, end - _END_64.size)
        if (first_mark, second_mark) == (b"PK\6\6", b"PK\6\7"):
            end, (volume, count, size, stated_start) = end - _END_64.size, wide
    if volume and archive.read(0, 4) != b"PK\3\4":
        raise DamageError("it is the last volume of a split zip (.z01, .z02, ...); unpack that first, as 7-Zip can")
    end += archive.size - len(tail)
    if not 0 <= stated_start <= end - size:
        raise ValueError
    return end - size, end, stated_start, count


def _widen(values: list[int], extra: bytes) -> list[int]:
    """Values that need more than 32 bits stand, in the same order, in the extra field of kind 1."""
    while (field := struct.unpack_from("<HH", extra))[0] != 1:
        extra = extra[4 + field[1] :]
    wide = iter(struct.unpack_from(f"<{values.count(_SEE_ZIP_64)}Q", extra, 4))
    return [next(wide) if value == _SEE_ZIP_64 else value for value in values]
