"""Mono 16-bit FLAC, the form that shards hold. It is decoded by dr_flac, at twice the speed of libsndfile."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from miniaudio import ffi, lib

from ..errors import DamageError
from .crc import frames_are_intact

MAGIC = b"fLaC"
_SYNC = b"\xff\xf8"  # starts each frame, where all but the last have one size
_RATES = {4: 8000, 5: 16000, 6: 22050, 7: 24000, 8: 32000, 9: 44100, 10: 48000}  # by their codes in a frame


class StreamInfo(NamedTuple):
    rate: int
    channels: int
    bits: int
    frames: int  # 0 where the encoder did not know
    md5: bytes  # of the samples; zeros where the encoder did not compute it

    @property
    def is_plain(self) -> bool:
        return self.channels == 1 and self.bits == 16 and self.frames > 0 and self.rate > 0


def stream_info(data: bytes | memoryview) -> StreamInfo:
    if len(data) < 42:
        raise DamageError("the FLAC header is cut off")
    bits = int.from_bytes(data[18:26])
    return StreamInfo(bits >> 44, (bits >> 41 & 7) + 1, (bits >> 36 & 31) + 1, bits & (1 << 36) - 1, bytes(data[26:42]))


def check(data: bytes, info: StreamInfo) -> None:
    """Catch a cut-off or altered file, or a header at odds with the audio. A usual file needs no decoding."""
    frames = _frames(data)
    if len(frames) > 2 and (rate := _RATES.get(frames[2] & 15, info.rate)) != info.rate:
        raise DamageError(f"the header says {info.rate} Hz, but the audio says {rate} Hz")
    if frames_are_intact(frames) and _ends_as_promised(data, frames, info.frames):
        return
    with _decoder(data) as decoder:  # a trailing tag or an unusual last frame also fails the quick way
        room = np.empty(info.frames + 1, np.int16)
        count = lib.ma_dr_flac_read_pcm_frames_s16(decoder, len(room), ffi.from_buffer("short[]", room))
    if count != info.frames:
        held = "the file holds more" if count > info.frames else f"only {count} can be read"
        raise DamageError(f"the header promises {info.frames} samples, but {held}")


def decode_into(data: bytes | memoryview, out: np.ndarray) -> None:
    """Fill `out`, a contiguous int16 or float32 array, without holding the GIL."""
    with _decoder(data) as decoder:
        if (channels := stream_info(data).channels) != 1:
            raise DamageError(f"expected mono audio, but it has {channels} channels")
        if out.dtype == np.int16:
            count = lib.ma_dr_flac_read_pcm_frames_s16(decoder, len(out), ffi.from_buffer("short[]", out))
        else:
            count = lib.ma_dr_flac_read_pcm_frames_f32(decoder, len(out), ffi.from_buffer("float[]", out))
    if count != len(out):
        raise DamageError(f"the header promises {len(out)} samples, but only {count} can be read")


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
