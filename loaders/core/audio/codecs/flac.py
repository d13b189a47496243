"""FLAC. It is decoded by dr_flac, at twice the speed of libsndfile."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import soundfile
from miniaudio import ffi, lib

from ...archives import File, KeptFile
from ...errors import DamageError
from ..recording import Form, Recording
from .crc import frames_are_intact
from .sndfile import Sndfile

MAGIC = b"fLaC"
_SYNC = b"\xff\xf8"  # starts each frame, where all but the last have one size
_RATES = {4: 8000, 5: 16000, 6: 22050, 7: 24000, 8: 32000, 9: 44100, 10: 48000}  # by their codes in a frame


class Flac(Recording):
    def __init__(self, file: File) -> None:
        if len(head := file.read(0, 42)) < 42:
            raise DamageError("the FLAC header is cut off")
        bits = int.from_bytes(head[18:26])
        self.file, self._md5 = file, bytes(head[26:])
        self.form = Form(bits >> 44, (bits >> 41 & 7) + 1, (bits >> 36 & 31) + 1)
        self.frames = bits & (1 << 36) - 1  # 0 where the encoder did not know

    def check(self) -> None:
        """Catch a cut-off or altered file, or a header at odds with the audio. A usual file needs no decoding."""
        if not isinstance(self.file, KeptFile):
            return
        frames = _frames(data := bytes(self.file.data))
        if len(frames) > 2 and (rate := _RATES.get(frames[2] & 15, self.form.rate)) != self.form.rate:
            raise DamageError(f"the header says {self.form.rate} Hz, but the audio says {rate} Hz")
        if not (frames_are_intact(frames) and _ends_as_promised(data, frames, self.frames)):
            self._decode(np.empty(self.frames + 1, np.int16))  # a trailing tag or an unusual last frame comes here too

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        if isinstance(self.file, KeptFile):
            return self._samples[first:last]
        return self._sndfile.read(first, last, channel)

    def decode_into(self, out: np.ndarray) -> None:
        self._decode(out)

    def md5(self) -> bytes:
        return self._md5 if any(self._md5) else super().md5()

    @cached_property
    def _sndfile(self) -> Sndfile:
        return Sndfile(self.file)

    @cached_property
    def _samples(self) -> np.ndarray:
        self._decode(samples := np.empty((self.frames, 1), np.int16))
        return samples

    def _decode(self, out: np.ndarray) -> None:
        """Into a contiguous array, without holding the GIL."""
        with _decoder(self.file.read()) as decoder:
            if out.dtype == np.int16:
                count = lib.ma_dr_flac_read_pcm_frames_s16(decoder, len(out), ffi.from_buffer("short[]", out))
            else:
                count = lib.ma_dr_flac_read_pcm_frames_f32(decoder, len(out), ffi.from_buffer("float[]", out))
        if count != self.frames:
            held = "the file holds more" if count > self.frames else f"only {count} can be read"
            raise DamageError(f"the header promises {self.frames} samples, but {held}")


def open(file: File) -> Recording:
    flac = Flac(file)
    return flac if flac.frames and flac.form.rate and flac.form == Form(flac.form.rate) else Sndfile(file)


def write(samples: np.ndarray, form: Form) -> bytes:
    out = io.BytesIO()
    with soundfile.SoundFile(out, "w", form.rate, form.channels, f"PCM_{form.bits}", format="FLAC") as file:
        file.write(samples)
    return out.getvalue()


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
