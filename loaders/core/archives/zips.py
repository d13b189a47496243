"""The directory at the end of a zip, an entry at a time. `zipfile` holds all of it, and takes thrice as long."""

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
_ENTRY, _ENTRY_MARK = struct.Struct("<L4xHH4xLLLHHH8xL"), 0x02014B50
_BLOCK = 1 << 18
_LONGEST_COMMENT = 1 << 16
_LONGEST_ENTRY = _ENTRY.size + 3 * 0xFFFF
_SEE_ZIP_64 = 0xFFFFFFFF
_ENCRYPTED = -1


def members(archive: File, unwanted: tuple[str, ...] = ()) -> Iterator[ZipMember]:
    """Except those whose names have one of the `unwanted` endings."""
    try:
        yield from _read_directory(archive, tuple(map(str.encode, unwanted)))
    except ValueError, struct.error:
        if isinstance(archive, JoinedFile):
            raise DamageError(f"it is cut off: the slice {archive.name}.part{archive.size} is missing") from None
        raise DamageError("it is cut off, or is not a zip") from None


def _read_directory(archive: File, unwanted: tuple[bytes, ...]) -> Iterator[ZipMember]:
    """Raises ValueError or struct.error where it is broken."""
    start, end, stated_start, stated_count = _locate(archive)
    folder, shift = f"{archive.path}/", start - stated_start  # a program can come first
    block, at, count, unpack, fixed = b"", 0, 0, _ENTRY.unpack_from, _ENTRY.size
    for position in range(start, end, _BLOCK):
        block, at = block[at:] + archive.read(position, min(_BLOCK, end - position)), 0
        stop = len(block) - (_LONGEST_ENTRY if position + _BLOCK < end else 0)
        while at < stop:
            mark, flags, method, crc, packed_size, size, name_size, extra_size, comment_size, offset = unpack(block, at)
            if mark != _ENTRY_MARK:
                raise ValueError
            name = block[at + fixed : (extra := at + fixed + name_size)]
            at, count = extra + extra_size + comment_size, count + 1
            if name.endswith(unwanted):
                continue
            if extra_size and _SEE_ZIP_64 in (size, packed_size, offset):
                size, packed_size, offset = _widen([size, packed_size, offset], block[extra : extra + extra_size])
            if offset > start:
                raise ValueError
            path, method = folder + zip_name(name, flags), _ENCRYPTED if flags & 1 else method
            if size or not path.endswith("/"):
                yield ZipMember(path, size, archive, offset + shift, packed_size, method, crc)
    # Without the wide fields, archivers let the count wrap around, or stop it at its limit.
    if at != len(block) or stated_count not in (count, count & 0xFFFF, min(count, 0xFFFF)):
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
