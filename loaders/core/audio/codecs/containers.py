"""Containers that a library decodes, and that we only check for being whole."""

import struct

from ...archives import File
from ...errors import DamageError
from ..recording import Recording
from . import mp3
from .chunks import JOINED, Framing, check_end, chunks, size_of_samples
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile

_AIFF, _CAF = Framing(12, ">4sI", 2), Framing(8, ">4sQ", 1)
_EBML, _SEGMENT, _CLUSTER = b"\x1aE\xdf\xa3", b"\x18S\x80g", b"\x1fC\xb6u"


def open_any(file: File) -> Recording:
    """By libsndfile if it can, since that is quicker to load and can seek."""
    try:
        return Sndfile(file)
    except DamageError:
        recording = Ffmpeg(file)
    return mp3.open(file) if recording.demuxer == "mp3" else recording  # as when a broadcast was joined in mid-frame


def open_aiff(file: File) -> Recording:
    return _open_chunked(file, _AIFF, b"SSND")


def open_caf(file: File) -> Recording:
    return _open_chunked(file, _CAF, b"data")


def open_au(file: File) -> Recording:
    if len(head := file.read(0, 12)) == 12:
        size_of_samples(file, *struct.unpack(">4xII" if head[:4] == b".snd" else "<4xII", head))
    return open_any(file)


def open_mp4(file: File) -> Recording:
    position = 0
    while len(head := bytes(file.read(position, 16))) >= 8 and head[4:8].isalnum():
        size, name = struct.unpack_from(">I4s", head)
        if name == b"ftyp" and position:
            raise DamageError(JOINED)
        size = int.from_bytes(head[8:]) if size == 1 else size or file.size - position
        position = _within(file, position + max(size, 8))
    check_end(file, position)
    return Ffmpeg(file)


def open_matroska(file: File) -> Recording:
    """A browser leaves the sizes of the segment and of its clusters open, so the elements in those are walked."""
    position = 0
    with file.open() as reader:
        while reader.seek(position) < file.size and (head := reader.read(12).ljust(12, b"\1"))[0] >= 16:
            name = head[: 9 - head[0].bit_length()]
            if name == _EBML and position:
                raise DamageError(JOINED)
            width = min(8, 9 - head[len(name)].bit_length())
            unknown = (1 << 7 * width) - 1
            size = int.from_bytes(head[len(name) : len(name) + width]) & unknown
            is_open = size == unknown and name in (_SEGMENT, _CLUSTER)
            position = _within(file, position + len(name) + width + (0 if is_open else size))
    check_end(file, position)
    return Ffmpeg(file)


def _open_chunked(file: File, framing: Framing, name: bytes) -> Recording:
    if samples := next((chunk for chunk in chunks(file, framing) if chunk.name == name), None):
        size_of_samples(file, samples.start, samples.size, framing)
    return open_any(file)


def _within(file: File, end: int) -> int:
    if end > file.size:
        raise DamageError(f"it is cut off: its headers promise {end} bytes or more, but it holds {file.size}")
    return end
