"""Packing spooled audio into the shards that have been planned for it."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import IO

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
from ...loaders.core.spans import coalesce
from ...loaders.core.storage import Folder
from ...loaders.core.workers import Deferred, Workers, in_groups, map_ahead
from ..content import json_rows
from .plan import ORDER, ShardPlan, offsets_of

_BATCH = 2048  # rows that are Python objects at one time
_HELD_SIZE = 32 << 20
_GROUP_SIZE = 2 << 20

type _Sample = tuple[int, bytes]  # after its row's number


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
            groups = in_groups(self._samples(shard, codec, rows), lambda sample: len(sample[1]), _GROUP_SIZE)
            # The kernel copies one group while the next is being put together.
            for written in map_ahead(partial(_write, file, offsets, threading.Lock()), groups, 2):
                checksums[list(written)] = list(written.values())
            file.seek(shard.size - len(TRAILER))
            file.write(TRAILER)
        self.staged.write(receipt, checksums.tobytes())
        return checksums.tobytes()

    def _samples(self, shard: Shard, codec: str, rows: pa.Table) -> Iterator[_Sample]:
        """In the order of the spool. Small ones come in their own, since they cost less when written together."""
        for first in range(0, len(rows), _BATCH):
            sizes = rows[SIZE][first : first + _BATCH].to_pylist()
            samples = self._assembled(rows[first : first + _BATCH], codec)
            for number, data in sorted(samples, key=itemgetter(0)) if sum(sizes) <= _HELD_SIZE else samples:
                if len(data) != sizes[number]:
                    raise StorageError(
                        f"{shard.name}: a worker writes a row at another size than was planned. "
                        "Install the same packages on every machine, then run again."
                    )
                yield first + number, data

    def _assembled(self, rows: pa.Table, codec: str) -> Iterator[_Sample]:
        keys, texts = list(map(sample_key, rows["id"].to_pylist())), rows["text"].to_pylist()
        jsons = list(json_rows(rows.select(self.columns)))
        endings = [f".{field}" for field in (*(audio_field(each, codec) for each in self.audio_columns), "txt", "json")]
        for number, audio in self.spool.gather(rows):
            key, parts = keys[number], []
            for ending, payload in zip(endings, (*audio, (texts[number] or "").encode(), jsons[number]), strict=True):
                parts += member(key + ending, payload)
            yield number, b"".join(parts)


def _write(file: IO[bytes], offsets: list[int], lock: threading.Lock, samples: list[_Sample]) -> dict[int, int]:
    """Returns their checksums."""
    samples.sort(key=itemgetter(0))
    for _, start, _, run in coalesce(samples, lambda sample: (file, offsets[sample[0]], len(sample[1])), gap=0):
        data = b"".join([data for _, data in run])
        with lock:
            file.seek(start)
            file.write(data)
    return {number: checksum(data) for number, data in samples}
