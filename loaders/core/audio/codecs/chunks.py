"""Checking a file against the sizes in its headers. Decoders read a cut-off or joined file without complaint."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ...archives import Extent, File
from ...errors import DamageError
from .tags import behind_tags

JOINED = "it is several files joined end to end; list each by itself"
OVERLONG = "more follows the end of its audio: it is several files joined end to end, or its header was never finished"
_MAGICS = (b"RIFF", b"RIFX", b"RF64", b"BW64", b"riff", b"FORM", b"caff")
STRAY_SIZE = 1024  # so few bytes after the end hold no speech


class Framing(NamedTuple):
    """How a family of containers lays out its chunks."""

    start: int
    header: str  # for `struct`: a name and a size
    alignment: int
    counts_header: bool = False


class Chunk(NamedTuple):
    name: bytes
    start: int
    size: int


def chunks(file: File, framing: Framing, position: int | None = None) -> Iterator[Chunk]:
    position, width = framing.start if position is None else position, struct.calcsize(framing.header)
    while position + width <= file.size:
        name, size = struct.unpack(framing.header, file.read(position, width))
        size = max(0, size - width * framing.counts_header)
        yield Chunk(name[:4], position + width, size)
        position += width + size + -size % framing.alignment


def size_of_samples(file: File, start: int, size: int, framing: Framing | None = None) -> int:
    """What the header promises, if that is what the file holds. Where its writer did not know, all that follows."""
    present = max(0, file.size - start)
    if size == present:
        return size
    if _is_placeholder(size) and (size > present or size == 0xFFFFFFFF):
        return present
    if size > present:
        raise DamageError(f"the header promises {size} bytes of samples, but the file holds {present}")
    end = start + size + (-size % framing.alignment if framing else 0)
    for name, its_start, its_size in chunks(file, framing, end) if framing else ():
        if name in _MAGICS:
            raise DamageError(JOINED)
        if not all(32 <= letter < 127 for letter in name) or its_start + its_size > file.size:
            break
        end = its_start + its_size
    if not size and end == start:
        return present
    check_end(file, end)
    return size


def check_end(file: File, end: int) -> None:
    """Only tags and padding may follow."""
    end = behind_tags(file, end)
    if (size := file.size - end - STRAY_SIZE) > 0 and any(any(each) for each in Extent("", size, file, end).chunks()):
        raise DamageError(OVERLONG)


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe put about the most that the field can hold, signed or not."""
    return 0x7F000000 <= size <= 0x80010000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 1 << 62
