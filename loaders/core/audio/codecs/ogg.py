"""Ogg. Its decoders pass over a broken page and stop at a cut, so the pages are checked here."""

import struct

from isal import isal_zlib

from ...archives import File
from ...errors import DamageError
from ..recording import Recording
from .chunks import JOINED, check_end
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile

_PAGE = struct.Struct("<4sxB8xII4sB")
_FIRST, _LAST = 2, 4
_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Pages(Recording):
    def check(self) -> None:
        numbers: dict[int, int] = {}  # of the next page, for each stream that has not ended
        with self.file.open(1 << 20) as reader:
            while (start := reader.tell()) == 0 or numbers:
                if len(head := reader.read(_PAGE.size)) < _PAGE.size:
                    raise DamageError("it is cut off: its last page is missing")
                _, flags, serial, number, checksum, count = _PAGE.unpack(head)
                body = reader.read(size := sum(lacing := reader.read(count)))
                if len(lacing) < count or len(body) < size:
                    raise DamageError("it is cut off in the middle of a page")
                is_next = flags & _FIRST or numbers.get(serial) == number
                if not is_next or _checksum(head[:22] + bytes(4) + head[26:] + lacing + body) != checksum:
                    raise DamageError(f"its page at byte {start} is broken or out of place")
                numbers[serial] = number + 1
                if flags & _LAST:
                    del numbers[serial]
            if reader.read(4) == b"OggS":
                raise DamageError(JOINED)
        check_end(self.file, start)


class _BySndfile(_Pages, Sndfile):
    """Vorbis and Opus. Unlike FFmpeg, it gives Opus at the rate that it was made from."""


class _ByFfmpeg(_Pages, Ffmpeg):
    """FLAC, Speex and the sound of a video."""


def open(file: File) -> Recording:
    try:
        return _BySndfile(file)
    except DamageError:
        return _ByFfmpeg(file)


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the bits of each byte in the other order, and nothing inverted."""
    return (isal_zlib.crc32(page.translate(_MIRROR), 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(_MIRROR)
