"""Packing spooled audio into the shards that have been planned for it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from ..loaders.core.errors import MissingFileError, StorageError
from ..loaders.core.format import SIZE, TRAILER, Shard, audio_field, checksum, member, sample_key, shard_spans
from ..loaders.core.prepare import Spool, Withdrawal, drain, piece_columns
from ..loaders.core.storage import Folder
from ..loaders.core.tables.paged import PagedTable
from ..loaders.core.workers import Deferred, Workers
from .content import json_rows
from .shard_plan import ORDER, ShardPlan, offsets_of

_BATCH = 8192  # rows that are Python objects at one time


@dataclass(frozen=True)
class Packer:
    columns: list[str]
    audio_columns: list[str]
    spool: Spool
    staged: Folder

    def write(self, plans: Iterable[ShardPlan], workers: Workers, is_last: bool) -> dict[Shard, bytes]:
        """Returns the checksums of each shard's samples."""
        tasks, starts = {}, {}
        for rows, shards in plans:
            for shard, first, last in shard_spans(shards):
                outline = rows.read([ORDER, *piece_columns(self.audio_columns)], first, last)
                call = Deferred(self._call, shard, rows, first, last)
                tasks[shard], starts[shard] = Withdrawal(call, outline.drop_columns(ORDER)), outline[ORDER][0].as_py()
        # Reels are in the order of the shuffle, so going backwards frees their ends.
        order = sorted(tasks, key=lambda shard: -starts[shard])
        checksums = drain("Writing shards", [tasks[shard] for shard in order], self.spool, workers, is_last)
        return dict(zip(order, checksums, strict=True))

    def _call(self, shard: Shard, rows: PagedTable, first: int, last: int) -> partial[bytes]:
        columns = [*self.columns, *piece_columns(self.audio_columns), SIZE]
        return partial(self._pack, shard, PagedTable(rows.parts(columns, first, last)))

    def _pack(self, shard: Shard, rows: PagedTable) -> bytes:
        """Returns the samples' checksums."""
        receipt, sizes = f"{shard.name}.checksums", rows.column(SIZE).to_numpy()
        with suppress(MissingFileError):
            if getattr(self.staged.stat(shard.name), "size", 0) == shard.size:
                kept = self.staged.read(receipt)
                if not self.staged.is_local or kept == _checksums_on_disk(shard, sizes, self.staged):
                    return kept
        self.staged.write(receipt, checksums := self._write_samples(shard, rows, sizes))
        return checksums

    def _write_samples(self, shard: Shard, rows: PagedTable, sizes: np.ndarray) -> bytes:
        offsets, checksums = offsets_of(sizes), np.empty(len(rows), "<u8")
        with self.staged.create(shard.name) as file:
            if hasattr(os, "posix_fallocate"):  # writes in random order are quicker into reserved room
                os.posix_fallocate(file.fileno(), 0, shard.size)
            for first in range(0, len(rows), _BATCH):
                for number, sample in self._samples(rows.read(None, first, first + _BATCH)):
                    if len(sample) != sizes[first + number]:
                        raise StorageError(
                            f"{shard.name}: a worker writes a row at another size than was planned. "
                            "Install the same packages on every machine, then run again."
                        )
                    checksums[first + number] = checksum(sample)
                    file.seek(offsets[first + number])
                    file.write(sample)
            file.seek(shard.size - len(TRAILER))
            file.write(TRAILER)
        return checksums.tobytes()

    def _samples(self, rows: pa.Table) -> Iterator[tuple[int, bytes]]:
        """With their rows' numbers, in the order of the spool."""
        ids, texts = rows["id"].to_pylist(), rows["text"].to_pylist()
        jsons = pa.chunked_array(json_rows(rows.select(self.columns))).to_pylist()
        fields = [audio_field(column, str(self.spool.encoding.audio_format)) for column in self.audio_columns]
        fields += ["txt", "json"]
        for number, audios in self.spool.gather(rows.select(piece_columns(self.audio_columns)).columns):
            key, payloads = sample_key(ids[number]), (*audios, (texts[number] or "").encode(), jsons[number])
            parts = (member(f"{key}.{field}", data) for field, data in zip(fields, payloads, strict=True))
            yield number, b"".join(chain.from_iterable(parts))


def _checksums_on_disk(shard: Shard, sizes: np.ndarray, staged: Folder) -> bytes:
    """After a power failure, a file can have its size but not its content."""
    edges = pairwise((*offsets_of(sizes).tolist(), shard.size - len(TRAILER)))
    return np.array([checksum(staged.read(shard.name, start, end - start)) for start, end in edges], "<u8").tobytes()
