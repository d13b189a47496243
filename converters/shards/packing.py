"""Packing spooled audio into the shards that have been planned for it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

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

_BATCH = 8192  # rows that are Python objects at one time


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
        receipt, sizes = f"{shard.name}.checksums", as_array(rows[SIZE])
        offsets, checksums = offsets_of(sizes), np.empty(len(rows), "<u8")
        with suppress(MissingFileError):
            if getattr(self.staged.stat(shard.name), "size", 0) == shard.size:
                kept = self.staged.read(receipt)
                # After a power failure, a file on a disk can have its size but not its content.
                samples = map(partial(self.staged.read, shard.name), offsets.tolist(), sizes.tolist(), strict=True)
                if not self.staged.is_local or kept == np.fromiter(map(checksum, samples), "<u8").tobytes():
                    return kept
        with self.staged.create(shard.name) as file:
            if hasattr(os, "posix_fallocate"):  # writes in random order are quicker into reserved room
                os.posix_fallocate(file.fileno(), 0, shard.size)
            for number, sample in chain.from_iterable(
                self._samples(rows, first, codec) for first in range(0, len(rows), _BATCH)
            ):
                if len(sample) != sizes[number]:
                    raise StorageError(
                        f"{shard.name}: a worker writes a row at another size than was planned. "
                        "Install the same packages on every machine, then run again."
                    )
                checksums[number] = checksum(sample)
                file.seek(offsets[number])
                file.write(sample)
            file.seek(shard.size - len(TRAILER))
            file.write(TRAILER)
        self.staged.write(receipt, checksums.tobytes())
        return checksums.tobytes()

    def _samples(self, rows: pa.Table, first: int, codec: str) -> Iterator[tuple[int, bytes]]:
        """A batch of them, with their rows' numbers and in the order of the spool."""
        rows = rows.slice(first, _BATCH)
        ids, texts, jsons = rows["id"].to_pylist(), rows["text"].to_pylist(), list(json_rows(rows.select(self.columns)))
        fields = [audio_field(column, codec) for column in self.audio_columns]
        for number, audio in self.spool.gather(rows):
            key, payloads = sample_key(ids[number]), (*audio, (texts[number] or "").encode(), jsons[number])
            members = (
                member(f"{key}.{field}", data) for field, data in zip((*fields, "txt", "json"), payloads, strict=True)
            )
            yield first + number, b"".join(chain.from_iterable(members))
