"""One utterance as adjacent ustar members: its audio, then KEY.txt, then KEY.json."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
import xxhash

BLOCK = 512
TRAILER = bytes(2 * BLOCK)  # ends every shard


# Readers cut a name at its first dot, webdataset skips `__name__`, and NeMo reserves the ending `-sub<n>`.
_SAFE_KEY = re.compile(r"(?!.*-sub\d+$)[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_HEADER_TAIL = b"0" + bytes(100) + b"ustar\x0000" + bytes(247)
_HEADER_TAIL_SUM = sum(_HEADER_TAIL) + 8 * ord(" ")

checksum = xxhash.xxh3_64_intdigest


class Sample(NamedTuple):
    audio: list[memoryview]  # one for each of the index's audio columns
    row: dict[str, Any]


def sample_key(utterance_id: str) -> str:
    """The id itself where every consumer can take it as a file name, or else a safe stand-in."""
    if _SAFE_KEY.fullmatch(utterance_id):
        return utterance_id
    readable = re.sub(r"[^A-Za-z0-9]+", "_", utterance_id).strip("_")[-40:].lstrip("_") or "id"
    return f"{readable}-{xxhash.xxh3_64_hexdigest(utterance_id.encode())}"


def audio_field(column: str, audio_format: str) -> str:
    """What follows the key in a member's name: `flac` for `audio`, `clean.flac` for `clean_audio`."""
    return audio_format if column == "audio" else f"{column.removesuffix('_audio')}.{audio_format}"


def member_size[Size: (int, np.ndarray)](payload: Size) -> Size:
    return BLOCK + (payload + BLOCK - 1) // BLOCK * BLOCK


def member(name: str, payload: bytes | memoryview) -> list[bytes | memoryview]:
    """Header, payload and padding. The header has no clock or owner, so equal content gives equal bytes."""
    fields, total, padding = _of_size(len(payload))
    total += zlib.adler32(stored := name.encode(), 0) & 0xFFFF  # Adler's low half is the sum of the bytes
    return [stored.ljust(100, b"\0"), fields, b"%06o\0 " % total, _HEADER_TAIL, payload, padding]


@lru_cache(1 << 12)
def _of_size(size: int) -> tuple[bytes, int, bytes]:
    """The header between name and checksum, the sum of all but the name, and the padding."""
    fields = b"0000644\x000000000\x000000000\x00%011o\x0000000000000\x00" % size
    return fields, sum(fields) + _HEADER_TAIL_SUM, bytes(-size % BLOCK)


def parse_sample(data: bytes | memoryview) -> Sample:
    """Split the bytes of one sample, whose checksum has passed, without copying its audio."""
    view, payloads, position = memoryview(data), [], 0
    while position < len(view):
        size = int(bytes(view[position + 124 : position + 135]), 8)
        payloads.append(view[position + BLOCK : position + BLOCK + size])
        position += member_size(size)
    return Sample(payloads[:-2], orjson.loads(payloads[-1]))


def audio_offsets[Size: (int, np.ndarray)](sample_offset: Size, audio_sizes: Sequence[Size]) -> list[Size]:
    """Where each audio member's payload starts in the shard."""
    offsets = [sample_offset + BLOCK]
    for size in audio_sizes[:-1]:
        offsets.append(offsets[-1] + member_size(size))
    return offsets
