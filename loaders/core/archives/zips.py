"""Zips, whole or in the byte slices that AI Hub delivers."""

import re
import struct
from collections.abc import Iterator

from ..errors import DamageError
from .files import File, JoinedFile
from .zip_directory import read_directory
from .zip_member import ZipMember

SLICE = re.compile(r"(.*\.zip)\.part(\d+)", re.IGNORECASE | re.DOTALL)
_MOST_NAMED = 20


def members(archive: File) -> Iterator[ZipMember]:
    try:
        yield from read_directory(archive)
    except ValueError, struct.error:
        if isinstance(archive, JoinedFile):
            raise DamageError(f"it is cut off: the slice {archive.name}.part{archive.size} is missing") from None
        raise DamageError("it is cut off, or is not a zip") from None


def join(path: str, slices: dict[int, File]) -> JoinedFile:
    """`slices` is keyed by the byte offset that ends each name."""
    slices, name = dict(sorted(slices.items())), path.rpartition("/")[2]
    full_size = max(1, *(part.size for part in slices.values()))
    faults, end, previous = [], 0, 0
    for offset, part in slices.items():
        if offset < end or (offset - end) % full_size:
            faults.append(f"the slice {name}.part{previous} has the wrong size, or {name}.part{end} is missing")
        else:
            faults += [f"the slice {name}.part{gap} is missing" for gap in range(end, offset, full_size)[:_MOST_NAMED]]
        end, previous = offset + part.size, offset
    if faults:
        raise DamageError("; ".join(faults))
    return JoinedFile(path, end, list(slices.values()))
