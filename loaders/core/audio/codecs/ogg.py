"""Ogg. Its decoders pass over a broken page and stop at a cut, so the pages are checked here."""

import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import anycrc  # type: ignore[import-untyped]

from ...archives import File
from ...errors import DamageError
from ..recording import Recording
from .chunks import JOINED, check_end
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile

type Page = tuple[int, bytes, bytes]  # the position in samples at its end, the sizes of its body's pieces, and the body

_PAGE = struct.Struct("<4sxBqIIIB")
_FIRST, _LAST = 2, 4
_crc = anycrc.CRC(32, 0x04C11DB7, 0, False, False, 0).calc


def open(file: File) -> Recording:
    """Vorbis. FLAC, Speex and the sound of a video are left to FFmpeg."""
    deque(pages(file), 0)
    with suppress(DamageError):
        return Sndfile(file)
    return Ffmpeg(file)


def pages(file: File) -> Iterator[Page]:
    numbers: dict[int, int] = {}  # of the next page, for each stream that has not ended
    with file.open() as reader:
        while (start := reader.tell()) == 0 or numbers:
            if len(head := reader.read(_PAGE.size)) < _PAGE.size:
                raise DamageError("it is cut off: its last page is missing")
            _, flags, position, serial, number, checksum, count = _PAGE.unpack(head)
            body = reader.read(size := sum(lacing := reader.read(count)))
            if len(lacing) < count or len(body) < size:
                raise DamageError("it is cut off in the middle of a page")
            is_next = flags & _FIRST or numbers.get(serial) == number
            if not is_next or _crc(head[:22] + bytes(4) + head[26:] + lacing + body) != checksum:
                raise DamageError("one of its pages is broken or out of place")
            numbers[serial] = number + 1
            if flags & _LAST:
                del numbers[serial]
            yield position, lacing, body
        if reader.read(4) == b"OggS":
            raise DamageError(JOINED)
    check_end(file, start)


def packets(file: File) -> Iterator[tuple[int, list[bytes]]]:
    """Each page's position, and the packets that end on it."""
    begun = b""
    for position, lacing, body in pages(file):
        whole, start, end = [], 0, 0
        for size in lacing:
            end += size
            if size < 255:
                whole.append(begun + body[start:end])
                begun, start = b"", end
        begun += body[start:]
        yield position, whole
