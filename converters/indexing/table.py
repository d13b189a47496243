"""The table of one split of other people's tars."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import batched, chain
from typing import Any

import pyarrow as pa
import xxhash

from ...loaders.core.archives import LooseFile
from ...loaders.core.corpus import Omission
from ...loaders.core.format import (
    CHECKSUM,
    FRAMES,
    NUM_CHANNELS,
    OFFSET,
    RATE,
    SHARD,
    SIZE,
    Shard,
    Split,
    hash_column,
    offset_column,
    size_column,
    write_table,
)
from ...loaders.core.prepare import Account, Outcome, admit
from ...loaders.core.storage import Folder
from ...loaders.webdataset.contents import Contents, Row
from ...loaders.webdataset.source import WebDataset
from ..formats import SHARDS

_BATCH = 4096
_PLACES = {FRAMES: pa.int64(), RATE: pa.int32(), SHARD: pa.int32(), OFFSET: pa.int64(), SIZE: pa.int64()}


def write_split(name: str, source: WebDataset, contents: Contents, account: Account, staged: Folder) -> Split | None:
    """None if it has no utterances."""
    audio_columns, schema = source.audio_columns(), source.schema().append(NUM_CHANNELS)
    own = _PLACES | {CHECKSUM: pa.uint64()}
    for column in audio_columns:
        own |= {hash_column(column): pa.uint64(), offset_column(column): pa.int64(), size_column(column): pa.int64()}
    schema = pa.schema([*schema, *own.items()])
    counts, versions = Counter[LooseFile](), defaultdict[LooseFile, Any](xxhash.xxh3_64)
    frames, kinds = Counter[int](), set[tuple[str, int]]()  # by rate; codecs and numbers of channels

    def stored(row: Row) -> dict[str, Any]:
        tar, sample, common, extras = row
        first = sample.audio[0]
        counts[tar] += 1
        versions[tar].update(b"%d %d" % (sample.offset, sample.checksum))
        frames[first.rate] += first.frames
        values = common | extras | {"duration": first.frames / first.rate, NUM_CHANNELS.name: first.channels}
        values |= {FRAMES: first.frames, RATE: first.rate, SHARD: len(counts) - 1}
        values |= {OFFSET: sample.offset, SIZE: sample.size, CHECKSUM: sample.checksum}
        for column, audio in zip(audio_columns, sample.audio, strict=True):
            kinds.add((audio.codec, audio.channels))
            values |= {
                hash_column(column): audio.hash,
                offset_column(column): audio.offset,
                size_column(column): audio.size,
            }
        return values

    batches = batched(map(stored, _admitted(name, source, contents, account)), _BATCH, strict=False)
    parts = (pa.Table.from_pylist(batch, schema) for batch in batches)
    if (head := next(parts, None)) is None:
        return None
    table, codecs = write_table(chain([head], parts), staged, f"{name}/index.parquet"), {codec for codec, _ in kinds}
    return Split(
        utterances=counts.total(),
        seconds=round(sum(count / rate for rate, count in frames.items()), 6),
        sampling_rates=sorted(frames),
        content=table.checksum,
        formats=[SHARDS],
        table=table,
        shards=[Shard(tar.stored_as, tar.size, count, versions[tar].hexdigest()) for tar, count in counts.items()],
        codec=codecs.pop() if len(codecs) == 1 else "",
        channels=sorted({channels for _, channels in kinds}),
        tars=str(source.root),
        layout=contents.layouts[name],
    )


def _admitted(split: str, source: WebDataset, contents: Contents, account: Account) -> Iterator[Row]:
    for row in contents.findings(split):
        if isinstance(row, Omission):
            account.record(row)
            continue
        sides = [Outcome(each.frames, each.rate, each.frames / each.rate, each.channels) for each in row.sample.audio]
        if admit(row.common["id"], split, [row.tar.path] * len(sides), sides, source.options, account):
            yield row
