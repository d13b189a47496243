"""FLAC. It is decoded by dr_flac, at twice the speed of libsndfile."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import soundfile
from miniaudio import ffi, lib

from ...archives import Extent, File, KeptFile
from ...errors import DamageError
from ..recording import BLOCK, Form, Recording, check_length
from .chunks import JOINED
from .crc import frames_are_intact
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile
from .tags import before_tag, behind_tags

MAGIC = b"fLaC"
_SYNC = b"\xff\xf8"  # starts each frame, where all but the last have one size
_RATES = {4: 8000, 5: 16000, 6: 22050, 7: 24000, 8: 32000, 9: 44100, 10: 48000}  # by their codes in a frame


class Flac(Recording):
    """In memory, with a known length and 16 or 24 bits."""

    frames: int

    def __init__(self, file: File) -> None:
        if len(head := file.read(0, 42)) < 42:
            raise DamageError("the FLAC header is cut off")
        bits = int.from_bytes(head[18:26])
        self.file, self._md5 = file, bytes(head[26:])
        self.form = Form(bits >> 44, (bits >> 41 & 7) + 1, (bits >> 36 & 31) + 1)
        self.frames = bits & (1 << 36) - 1  # 0 where the encoder did not know

    def check(self) -> None:
        """Catch a cut-off or altered file, or a header at odds with the audio. A usual file needs no decoding."""
        frames = _frames(data := bytes(self.file.read()))
        if len(frames) > 2 and (rate := _RATES.get(frames[2] & 15, self.form.rate)) != self.form.rate:
            raise DamageError(f"the header says {self.form.rate} Hz, but the audio says {rate} Hz")
        if not (frames_are_intact(frames) and _ends_as_promised(data, frames, self.frames)):
            if data.find(MAGIC + data[4:8], 4) > 0:
                raise DamageError(JOINED)
            super().survey()  # a trailing tag or an unusual last frame also fails the quick way

    def blocks(self) -> Iterator[np.ndarray]:
        position, dtype = 0, np.int16 if self.form.bits == 16 else np.float32
        with _decoder(self.file.read()) as decoder:
            while position <= self.frames:
                block = np.empty((min(BLOCK, self.frames + 1 - position), self.form.channels), dtype)
                position += (count := _read(decoder, block))
                if count < len(block) or position > self.frames:
                    check_length(self.frames, position)
                    yield block[:count]
                    return
                yield block

    def decode_into(self, out: np.ndarray) -> None:
        if self.form.channels > 1 or (out.dtype == np.int16 and self.form.bits != 16):
            return super().decode_into(out)
        with _decoder(self.file.read()) as decoder:
            return check_length(self.frames, _read(decoder, out[0] if out.ndim > 1 else out))

    def survey(self) -> tuple[int, bool]:
        """Silence takes next to no room, so nothing larger is decoded."""
        if len(_frames(self.file.read())) > 64 + self.frames * self.form.channels // 16:
            return self.frames, False
        return super().survey()

    def md5(self) -> bytes:
        return self._md5 if any(self._md5) else super().md5()


class _Unheld(Sndfile):
    """Too large to hold for dr_flac. libsndfile can seek in it, but only FFmpeg reads past the promised end."""

    def blocks(self) -> Iterator[np.ndarray]:
        return _Unusual(self.file).blocks()

    def md5(self) -> bytes:
        return md5 if any(md5 := self.file.read(26, 16)) else super().md5()


class _Unusual(Ffmpeg):
    """Of an unknown length or an odd depth, or behind a tag. It is given to FFmpeg without its tags."""

    def __init__(self, file: File) -> None:
        start, end = behind_tags(file), before_tag(file)
        bare = Extent(file.path, max(0, end - start), file, start)
        super().__init__(bare, Flac(bare).frames)
        self.file = file

    def check(self) -> None:
        """FFmpeg passes over a broken frame."""
        if isinstance(self.file, KeptFile) and not frames_are_intact(_frames(self._source.read())):
            raise DamageError("its frames fail their checksums: it is cut off, altered, or joined to another file")


def open(file: File) -> Recording:
    flac = Flac(file)
    if behind_tags(file) or not flac.frames or flac.form.bits not in (16, 24):
        return _Unusual(file)
    return flac if isinstance(file, KeptFile) else _Unheld(file, flac.form.bits)


def write(samples: np.ndarray, form: Form, bitrate: int = 0) -> bytes:
    out = io.BytesIO()
    try:
        with soundfile.SoundFile(out, "w", form.rate, form.channels, f"PCM_{form.bits}", format="FLAC") as file:
            file.write(samples)
    except soundfile.LibsndfileError as error:
        raise DamageError(f"it cannot be stored as FLAC ({error.error_string.rstrip('.')})") from None
    return out.getvalue()


def _read(decoder: Any, out: np.ndarray) -> int:
    """Into a contiguous array, without holding the GIL."""
    if out.dtype == np.int16:
        return lib.ma_dr_flac_read_pcm_frames_s16(decoder, len(out), ffi.from_buffer("short[]", out))
    return lib.ma_dr_flac_read_pcm_frames_f32(decoder, len(out), ffi.from_buffer("float[]", out))


def _ends_as_promised(data: bytes, frames: memoryview, length: int) -> bool:
    """Whether it has the header of a short last frame whose number and size add up to `length`."""
    block = int.from_bytes(data[10:12])
    number, rest = divmod(length, block or 1)
    if not rest or number > sys.maxunicode or frames[:2] != _SYNC or len(frames) < 4:
        return False
    code, width = (6, 1) if rest <= 256 else (7, 2)
    start = _SYNC + bytes([code << 4 | frames[2] & 15, frames[3]])
    header = start + chr(number).encode(errors="surrogatepass") + (rest - 1).to_bytes(width)  # numbered as in UTF-8
    return data.rfind(header, -2 * block - 32) >= 0


def _frames(data: bytes) -> memoryview:
    """What follows the blocks of metadata."""
    start, is_last = len(MAGIC), False
    while not is_last and start < len(data):
        is_last = data[start] >= 128
        start += 4 + int.from_bytes(data[start + 1 : start + 4])
    return memoryview(data)[start:]


@contextmanager
def _decoder(data: bytes | memoryview) -> Iterator[Any]:
    buffer = ffi.from_buffer(data)
    decoder = lib.ma_dr_flac_open_memory(buffer, len(buffer), ffi.NULL)
    if decoder == ffi.NULL:
        raise DamageError("the FLAC header is broken or cut off")
    try:
        yield decoder
    finally:
        lib.ma_dr_flac_close(decoder)
