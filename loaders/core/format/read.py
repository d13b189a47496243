"""Checked reading of samples."""

from collections.abc import Iterator

import pyarrow as pa

from ..errors import DamageError
from ..storage import REFETCHES, Folder
from .index import CHECKSUM, OFFSET, REMEDY, SIZE, Shard
from .sample import checksum

_READ_SIZE = 8 << 20


def is_intact(data: bytes | memoryview, size: int, expected: int) -> bool:
    return len(data) == size and checksum(data) == expected


def refetched(
    folder: Folder, shard: str, offset: int, size: int, expected: int, data: bytes | memoryview
) -> bytes | memoryview:
    """`data`, unless that fails its checksum and may have been spoilt on its way."""
    for _ in range(0 if folder.is_local else REFETCHES):
        if is_intact(data, size, expected):
            break
        data = folder.read(shard, offset, size)
    return data


def damaged_sample(shard_url: str, utterance_id: str, is_cut: bool) -> DamageError:
    cause = "is cut off" if is_cut else "does not match its checksum"
    return DamageError(f"{shard_url}: utterance {utterance_id} {cause}. {REMEDY}")


def read_samples(folder: Folder, shard: Shard, rows: pa.Table) -> Iterator[memoryview | DamageError]:
    """The bytes of each of `rows`, which are in stored order, or what is wrong with them. Reads are large."""
    chunk, start = memoryview(b""), 0
    for utterance_id, offset, size, expected in zip(
        *(rows[column].to_pylist() for column in ("id", OFFSET, SIZE, CHECKSUM)), strict=True
    ):
        if offset + size > start + len(chunk):
            chunk, start = memoryview(folder.read(shard.name, offset, max(size, _READ_SIZE))), offset
        data = refetched(folder, shard.name, offset, size, expected, chunk[offset - start : offset - start + size])
        if is_intact(data, size, expected):
            yield memoryview(data)
        else:
            yield damaged_sample(folder.locate(shard.name), utterance_id, len(data) < size)
