"""Dividing shards for a streamed `load_dataset`. Their table is in reading order, so no row need be looked at."""

from collections.abc import Iterator
from compression import zstd
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa

from ..core.archives import File
from ..core.corpus import Utterance
from .source import Shards


@dataclass(frozen=True)
class Stretch:
    source: Shards
    split: str
    pages: list[tuple[File, bytes, int, int]]  # a shard, some of its rows, and the range of those that belongs here

    def __iter__(self) -> Iterator[Utterance]:
        for shard, page, first, last in self.pages:
            rows = pa.ipc.open_stream(zstd.decompress(page)).read_all()
            yield from self.source.utterances_in(self.split, shard, rows[first:last])


def stretches(source: Shards, split: str, most: int) -> Iterator[Stretch]:
    """The longer ones come first, as for a corpus."""
    pages = [(shard, _compressed(rows), len(rows)) for shard, rows in source.rows_by_shard(split)]
    pages.sort(key=lambda page: page[0].path)
    starts = [0, *accumulate(length for _, _, length in pages)]
    size, spare = divmod(starts[-1], count := min(most, starts[-1]))
    for number in range(count):
        first, last = (size * each + min(each, spare) for each in (number, number + 1))
        its_pages = [
            (shard, page, max(0, first - start), min(length, last - start))
            for (shard, page, length), start in zip(pages, starts, strict=False)
            if start < last and first < start + length
        ]
        yield Stretch(source, split, its_pages)


def _compressed(rows: pa.Table) -> bytes:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
        writer.write_table(rows)
    return zstd.compress(sink.getvalue(), 1)
