"""Mono 16-bit FLAC, the form that shards hold. It is decoded by dr_flac, at twice the speed of libsndfile."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from miniaudio import ffi, lib

from ..errors import DamageError

MAGIC = b"fLaC"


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


def check_ending(data: bytes, frames: int) -> None:
    """Catch a cut-off file at the cost of decoding one block."""
    with _decoder(data) as decoder:
        found = lib.ma_dr_flac_seek_to_pcm_frame(decoder, frames - 1)
        if found and lib.ma_dr_flac_read_pcm_frames_s16(decoder, 1, ffi.new("short[1]")):
            return
    decode_into(data, np.empty(frames, np.int16))  # a stale seek table also fails the quick way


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
