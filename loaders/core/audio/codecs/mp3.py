"""MP3. No header gives a length that can be trusted, so the frames are counted, which takes no decoding."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...archives import File
from ...errors import DamageError
from ..recording import Form, Recording, check_length
from .chunks import check_end
from .ffmpeg import Ffmpeg, changed
from .reader import undecodable
from .tags import behind_tags

_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}  # by the version's code
_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_LOW_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_DECODER_DELAY = 529
_RUN_SIZE = 1 << 15  # bytes that are decoded at a time, which even at the lowest bitrate fit a window
_SEARCH_SIZE = 1 << 17
_SIZES: dict[Form, dict[bytes, int]] = {}  # of the frames met so far, by their headers
_SYNC = re.compile(b"\xff(?=[\xe2\xe3\xf2\xf3\xfa\xfb])")


class _Frame(NamedTuple):
    form: Form
    samples: int
    size: int


class Mp3(Recording):
    frames: int

    def __init__(self, file: File, start: int, first: _Frame) -> None:
        self.file, self.form, self._per_frame = file, first.form, first.samples
        summary = _summary(bytes(file.read(start, first.size)), first)
        promised, self._delay, padding = summary or (0, 0, 0)
        self._runs = list(self._walk(start + first.size if summary else start))
        count = sum(run[2] for run in self._runs)
        if count < promised - 1:  # some encoders count the summary's own frame
            check_length(promised * first.samples, count * first.samples)
        # With more frames than promised, files were joined, and the padding is not at the end.
        self.frames = max(0, count * first.samples - self._delay - (padding if count <= promised else 0))

    def blocks(self) -> Iterator[np.ndarray]:
        import av

        decoder, position = av.CodecContext.create("mp3float", "r"), -self._delay
        channels = range(self.form.channels)
        for start, size, count in self._runs:
            try:
                frames = decoder.decode(av.Packet(self.file.read(start, size)))
            except av.FFmpegError as error:
                raise undecodable(error) from None
            if len(frames) != count:
                raise DamageError("it cannot be decoded (one of its frames is broken)")
            planes = b"".join([frame.planes[channel] for channel in channels for frame in frames])  # type: ignore
            padded = np.frombuffer(planes, np.float32).reshape(len(channels), count, -1)
            block = padded[..., : self._per_frame].reshape(len(channels), -1).T
            yield block[max(0, -position) : max(0, self.frames - position)]
            position += len(block)

    def survey(self) -> tuple[int, bool]:
        return self.frames, False

    def _walk(self, start: int) -> Iterator[tuple[int, int, int]]:
        """Runs of whole frames: where each starts, its size, and how many it has. Only tags may lie between."""
        sizes, total = _SIZES.setdefault(self.form, {}), 0
        while (start := behind_tags(self.file, start)) < self.file.size:
            data = bytes(self.file.read(start, _RUN_SIZE))
            end, count = _alike(data, sizes.get(data[:4], 0))
            while size := sizes.get(head := data[end : end + 4]) or self._size(head, sizes):
                if end + size > len(data):
                    break
                end += size
                count += 1
            if not count:
                break
            yield start, end, count
            start, total = start + end, total + count
        else:
            return
        if size or (len(data) < 4 and data[0] == 255):
            raise DamageError("it is cut off in the middle of a frame")
        if _find_frames(self.file, start) is not None or self.file.size - start > _SEARCH_SIZE:
            seconds = total * self._per_frame / self.form.rate
            raise DamageError(f"its frames break off at {seconds:.2f} s: a part is lost, or is not MP3")
        if not data.startswith(b"LYRICSBEGIN"):
            check_end(self.file, start)

    def _size(self, head: bytes, sizes: dict[bytes, int]) -> int:
        if not (frame := _frame(head)):
            return 0
        if frame.form != self.form:
            raise changed()
        sizes[head] = frame.size
        return frame.size


def open(file: File) -> Recording:
    """Other layers, and a free bitrate, are left to FFmpeg."""
    start = 0 if _frame(bytes(file.read(0, 4))) else _find_frames(file, 0) or 0
    return Mp3(file, start, first) if (first := _frame(bytes(file.read(start, 4)))) else Ffmpeg(file)


@lru_cache(4096)
def _frame(head: bytes) -> _Frame | None:
    """From a header of layer III."""
    bits = int.from_bytes(head)
    version, bitrate, rate = bits >> 19 & 3, bits >> 12 & 15, bits >> 10 & 3
    if bits & 0xFFE60000 != 0xFFE20000 or version == 1 or bitrate in (0, 15) or rate == 3:
        return None
    samples, kilobits = (1152, _KILOBITS) if version == 3 else (576, _LOW_KILOBITS)
    form = Form(_RATES[version][rate], 1 if bits >> 6 & 3 == 3 else 2, None)
    return _Frame(form, samples, samples * 125 * kilobits[bitrate - 1] // form.rate + (bits >> 9 & 1))


def _alike(data: bytes, size: int) -> tuple[int, int]:
    """At a constant bitrate, all frames can have one header. Then their size together and their number, at once."""
    count = size and len(data) // size
    is_constant = count and all(data[at : count * size : size].count(data[at]) == count for at in range(4))
    return (count * size, count) if is_constant else (0, 0)


def _find_frames(file: File, start: int) -> int | None:
    """The first three in a row, which other bytes hardly ever imitate."""
    data = bytes(file.read(start, _SEARCH_SIZE))

    def lead(position: int, count: int) -> bool:
        frame = _frame(data[position : position + 4])
        return bool(frame and (count == 1 or lead(position + frame.size, count - 1)))

    return next((match.start() for match in _SYNC.finditer(data) if lead(match.start(), 3)), None)


def _summary(data: bytes, frame: _Frame) -> tuple[int, int, int] | None:
    """If the first frame holds no audio: the frames that it promises, and the samples to drop at each end."""
    if data[36:40] == b"VBRI":
        return int.from_bytes(data[50:54]), 0, 0
    at = 4 + ((9, 17), (17, 32))[frame.samples == 1152][frame.form.channels - 1]
    if data[at : at + 4] not in (b"Xing", b"Info"):
        return None
    flags = int.from_bytes(data[at + 4 : at + 8])
    promised = int.from_bytes(data[at + 8 : at + 12]) if flags & 1 else 0
    at += 8 + sum(size for bit, size in enumerate((4, 4, 100, 4)) if flags >> bit & 1)
    if data[at : at + 4] not in (b"LAME", b"Lavf", b"Lavc"):
        return promised, 0, 0
    delay, padding = divmod(int.from_bytes(data[at + 21 : at + 24]), 1 << 12)
    return promised, delay + _DECODER_DELAY, max(0, padding - _DECODER_DELAY)
