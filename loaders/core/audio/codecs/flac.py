"""FLAC. It is decoded by dr_flac, at twice the speed of libsndfile."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import anycrc  # type: ignore[import-untyped]
import numpy as np
import soundfile
from miniaudio import ffi, lib

from ...archives import File, KeptFile
from ...errors import DamageError
from ..recording import BLOCK, Form, Recording, check_length, form_of, held, part, select
from .chunks import JOINED, OVERLONG, STRAY_SIZE
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile, Sound
from .tags import before_tags

MAGIC = b"fLaC"
_SYNC = b"\xff\xf8"  # starts each frame, where all but the last have one size
_RATES = {4: 8000, 5: 16000, 6: 22050, 7: 24000, 8: 32000, 9: 44100, 10: 48000}  # by their codes in a frame
_crc = anycrc.CRC(16, 0x8005, 0, False, False, 0).calc  # 0 for a frame with its checksum, and so for any run of frames


class Flac(Recording):
    """In memory, with a known length and 16 or 24 bits."""

    frames: int
    _frames_size = 0  # in bytes, once it has been checked

    def __init__(self, file: File) -> None:
        if len(head := file.read(0, 42)) < 42:
            raise DamageError("the FLAC header is cut off")
        bits = int.from_bytes(head[18:26])
        self.file, self._md5 = file, bytes(head[26:])
        self.form = form_of(bits >> 44, (bits >> 41 & 7) + 1, (bits >> 36 & 31) + 1)
        self.frames = bits & (1 << 36) - 1  # 0 where the encoder did not know

    def check(self) -> None:
        """Catch a cut-off or altered file, or a header at odds with the audio. A usual file needs no decoding."""
        frames = _frames(data := bytes(self.file.read()))
        self._frames_size = len(frames)
        if len(frames) > 2 and (rate := _RATES.get(frames[2] & 15, self.form.rate)) != self.form.rate:
            raise DamageError(f"the header says {self.form.rate} Hz, but the audio says {rate} Hz")
        if (is_intact := not _crc(frames)) and _ends_as_promised(data, frames, self.frames):
            return
        if data.find(MAGIC + data[4:8], 4) > 0:
            raise DamageError(JOINED)
        super().survey()  # a trailing tag or an unusual last frame also fails the quick way
        if not is_intact and _is_whole(data[: before_tags(self.file)].rstrip(b"\0")[:-STRAY_SIZE]):
            raise DamageError(OVERLONG)

    def blocks(self) -> Iterator[np.ndarray]:
        position, dtype = 0, np.int16 if self.form.bits == 16 else np.float32
        with _Decoder(self.file.read()) as decoder:
            while position <= self.frames:
                block = np.empty((min(BLOCK, self.frames + 1 - position), self.form.channels), dtype)
                position += (count := decoder.read(block))
                if count < len(block) or position > self.frames:
                    check_length(self.frames, position)
                    yield block[:count]
                    return
                yield block

    def decode_into(self, out: np.ndarray) -> None:
        if self.form.channels > 1 or (out.dtype == np.int16 and self.form.bits != 16):
            return super().decode_into(out)
        with _Decoder(self.file.read()) as decoder:
            return check_length(self.frames, decoder.read(out[0] if out.ndim > 1 else out))

    def survey(self) -> tuple[int, bool]:
        """Silence takes next to no room, so nothing larger is decoded."""
        if self._frames_size > 64 + self.frames * self.form.channels // 16:
            return self.frames, False
        return super().survey()

    def md5(self) -> bytes:
        return self._md5 if any(self._md5) else super().md5()


class _Unheld(Sndfile):
    """Too large to hold for dr_flac. libsndfile can seek in it, but only FFmpeg reads past the promised end."""

    def stretch(self, first: int, last: int, channel: int | None = None) -> Iterator[np.ndarray]:
        if last - first < self.frames:
            return super().stretch(first, last, channel)
        return (select(block, channel) for block in _Unusual(self.file).blocks())


class _Unusual(Ffmpeg):
    """Of an unknown length or an odd depth."""

    def __init__(self, file: File) -> None:
        super().__init__(part(file, 0, before_tags(file)), Flac(file).frames)

    def check(self) -> None:
        """FFmpeg passes over a broken frame."""
        if isinstance(self.file, KeptFile) and _crc(_frames(self.file.read())):
            raise DamageError("its frames fail their checksums: it is cut off, altered, or joined to another file")


class _Decoder:
    def __init__(self, data: bytes | memoryview) -> None:
        self._buffer = buffer = ffi.from_buffer(data)
        self._decoder = lib.ma_dr_flac_open_memory(buffer, len(buffer), ffi.NULL)
        if not self._decoder:
            raise DamageError("the FLAC header is broken or cut off")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        lib.ma_dr_flac_close(self._decoder)

    def read(self, out: np.ndarray) -> int:
        """Into a contiguous array, without holding the GIL."""
        if out.dtype == np.int16:
            return lib.ma_dr_flac_read_pcm_frames_s16(self._decoder, len(out), ffi.from_buffer("short[]", out))
        return lib.ma_dr_flac_read_pcm_frames_f32(self._decoder, len(out), ffi.from_buffer("float[]", out))


def open(file: File) -> Recording:
    flac = Flac(file)
    if not flac.frames or flac.form.bits not in (16, 24):
        return _Unusual(file)
    return flac if isinstance(file, KeptFile) else _Unheld(file, flac.form.bits)


def write(samples: np.ndarray, form: Form, bitrate: int = 0) -> bytes:
    out = io.BytesIO()
    try:
        with Sound(out, "w", form.rate, form.channels, f"PCM_{form.bits}", format="FLAC") as file:
            file.buffer_write(np.ascontiguousarray(samples).data, samples.dtype.type.__name__)
    except soundfile.LibsndfileError as error:
        raise DamageError(f"it cannot be stored as FLAC ({error.error_string.rstrip('.')})") from None
    return out.getvalue()


def _is_whole(data: bytes) -> bool:
    with suppress(DamageError):
        return sum(map(len, Flac(held(data)).blocks())) > 0
    return False


def _ends_as_promised(data: bytes, frames: memoryview, length: int) -> bool:
    """Whether it has the header of a short last frame whose number and size add up to `length`."""
    block = int.from_bytes(data[10:12])
    number, rest = divmod(length, block or 1)
    if not rest or number > sys.maxunicode or frames[:2] != _SYNC or len(frames) < 4:
        return False
    code, width = (6, 1) if rest <= 256 else (7, 2)
    numbered = chr(number).encode("utf-8", "surrogatepass")  # FLAC borrows this coding
    header = b"\xff\xf8%c%c%b%b" % (code << 4 | frames[2] & 15, frames[3], numbered, (rest - 1).to_bytes(width))
    return data.rfind(header, -2 * block - 32) >= 0


def _frames(data: bytes) -> memoryview:
    """What follows the blocks of metadata."""
    start, head = len(MAGIC), 0
    while not head >> 31 and start < len(data):  # the top bit marks the last
        head = int.from_bytes(data[start : start + 4])
        start += 4 + (head & 0xFFFFFF)
    return memoryview(data)[start:]
