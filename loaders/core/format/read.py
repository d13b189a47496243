"""Checked reading of samples."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from ..errors import DamageError
from ..spans import coalesce
from ..storage import Folder, fetches
from .index import CHECKSUM, OFFSET, REMEDY, SIZE, Shard
from .sample import checksum

_READ_SIZE = 8 << 20


def is_intact(data: bytes | memoryview, size: int, expected: int) -> bool:
    return len(data) == size and checksum(data) == expected


def refetched(
    folder: Folder, shard: str, offset: int, size: int, expected: int, data: bytes | memoryview
) -> bytes | memoryview:
    """`data`, unless that fails its checksum and may have been spoilt on its way."""
    turns = islice(fetches(folder), 1, None)
    while not folder.is_local and not is_intact(data, size, expected) and next(turns, False):
        data = folder.read(shard, offset, size)
    return data


def damaged_sample(shard_url: str, utterance_id: str, is_cut: bool) -> DamageError:
    cause = "is cut off" if is_cut else "does not match its checksum"
    return DamageError(f"{shard_url}: utterance {utterance_id} {cause}. {REMEDY}")


def read_samples(folder: Folder, shard: Shard, rows: Iterable[Mapping[str, Any]]) -> Iterator[memoryview | DamageError]:
    """The bytes of each of `rows`, which are in stored order, or what is wrong with them. Reads are large."""
    for _, start, end, its_rows in coalesce(rows, lambda row: (shard, row[OFFSET], row[SIZE]), 0, _READ_SIZE):
        chunk = memoryview(folder.read(shard.name, start, end - start))
        for row in its_rows:
            offset, size, expected = row[OFFSET], row[SIZE], row[CHECKSUM]
            data = memoryview(refetched(folder, shard.name, offset, size, expected, chunk[offset - start :][:size]))
            is_whole = is_intact(data, size, expected)
            yield data if is_whole else damaged_sample(folder.locate(shard.name), row["id"], len(data) < size)
