"""Packing spooled audio into the shards that have been planned for it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
import pyarrow as pa

from ...loaders.core.errors import MissingFileError, StorageError
from ...loaders.core.format import (
    SIZE,
    TRAILER,
    Shard,
    as_array,
    audio_field,
    checksum,
    member,
    sample_key,
    shard_spans,
)
from ...loaders.core.prepare import Spool, SpoolTask, drain, spooled_columns
from ...loaders.core.storage import Folder
from ...loaders.core.workers import Deferred, Workers
from ..content import json_rows
from .plan import ORDER, ShardPlan, offsets_of

_BATCH = 2048  # rows that are Python objects at one time
_HELD_SIZE = 32 << 20


@dataclass(frozen=True)
class Packer:
    columns: list[str]
    audio_columns: list[str]
    spool: Spool
    staged: Folder

    def write(self, plans: Iterable[ShardPlan], workers: Workers, is_last: bool) -> dict[Shard, bytes]:
        """Returns the checksums of each shard's samples."""
        places = spooled_columns(len(self.audio_columns))

        def call(shard: Shard, plan: ShardPlan, first: int, last: int) -> partial[bytes]:
            return partial(self._pack, shard, plan.codec, plan.rows.read([*self.columns, *places, SIZE], first, last))

        tasks, starts = {}, {}
        for plan in plans:
            for shard, first, last in shard_spans(plan.shards):
                outline = plan.rows.read([ORDER, *places], first, last)
                tasks[shard] = SpoolTask(Deferred(call, shard, plan, first, last), outline)
                starts[shard] = outline[ORDER][0].as_py()
        # The spool's files are in the order of the shuffle, so going backwards frees their ends.
        order = sorted(tasks, key=lambda shard: -starts[shard])
        checksums = drain("Writing shards", [tasks[shard] for shard in order], self.spool, workers, is_last)
        return dict(zip(order, checksums, strict=True))

    def _pack(self, shard: Shard, codec: str, rows: pa.Table) -> bytes:
        receipt, checksums = f"{shard.name}.checksums", np.empty(len(rows), "<u8")
        offsets, sizes = offsets_of(as_array(rows[SIZE])).tolist(), rows[SIZE].to_pylist()
        with suppress(MissingFileError):
            if getattr(self.staged.stat(shard.name), "size", 0) == shard.size:
                kept = self.staged.read(receipt)
                # After a power failure, a file on a disk can have its size but not its content.
                samples = map(partial(self.staged.read, shard.name), offsets, sizes, strict=True)
                if not self.staged.is_local or kept == np.fromiter(map(checksum, samples), "<u8").tobytes():
                    return kept
        with self.staged.create(shard.name) as file:
            if hasattr(os, "posix_fallocate"):  # writes in random order are quicker into reserved room
                os.posix_fallocate(file.fileno(), 0, shard.size)
            following = 0
            for first in range(0, len(rows), _BATCH):
                samples: Iterable[tuple[int, bytes]] = self._samples(rows, first, codec)
                if sum(sizes[first : first + _BATCH]) <= _HELD_SIZE:  # small ones cost less when written together
                    samples = sorted(samples, key=itemgetter(0))
                for number, sample in samples:
                    if len(sample) != sizes[number]:
                        raise StorageError(
                            f"{shard.name}: a worker writes a row at another size than was planned. "
                            "Install the same packages on every machine, then run again."
                        )
                    if number != following:
                        file.seek(offsets[number])
                    file.write(sample)
                    checksums[number], following = checksum(sample), number + 1
            file.seek(shard.size - len(TRAILER))
            file.write(TRAILER)
        self.staged.write(receipt, checksums.tobytes())
        return checksums.tobytes()

    def _samples(self, rows: pa.Table, first: int, codec: str) -> Iterator[tuple[int, bytes]]:
        """A batch of them, with their rows' numbers and in the order of the spool."""
        rows = rows.slice(first, _BATCH)
        ids, texts, jsons = rows["id"].to_pylist(), rows["text"].to_pylist(), list(json_rows(rows.select(self.columns)))
        endings = [f".{field}" for field in (*(audio_field(each, codec) for each in self.audio_columns), "txt", "json")]
        for number, audio in self.spool.gather(rows):
            key, parts = sample_key(ids[number]), []
            for ending, payload in zip(endings, (*audio, (texts[number] or "").encode(), jsons[number]), strict=True):
                parts += member(key + ending, payload)
            yield first + number, b"".join(parts)
