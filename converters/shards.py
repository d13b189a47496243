"""Packing spooled audio into the shards that have been planned for it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from ..loaders.errors import MissingFileError, StorageError
from ..loaders.prepare.drain import Withdrawal, drain
from ..loaders.prepare.spool import Spool, piece_column, shuffle_key
from ..loaders.prepare.tables import TaskRows
from ..loaders.prepare.workers import Workers
from ..loaders.shards.index import CHECKSUM, OFFSET, SIZE, Shard
from ..loaders.shards.sample import TRAILER, audio_field, checksum, member, sample_key
from ..loaders.storage.folder import Folder
from .content import json_rows

_BATCH = 8192  # rows that are Python objects at one time


@dataclass(frozen=True)
class Packer:
    columns: list[str]
    audio_columns: list[str]
    spool: Spool
    staged: Folder

    def write(
        self, tables: dict[str, pa.Table], shards: dict[str, list[Shard]], workers: Workers, is_last: bool
    ) -> None:
        """Adds the checksums to `tables`."""
        rows: dict[Shard, pa.Table] = {}
        for split, its_shards in shards.items():
            firsts = np.cumsum([0, *(shard.utterances for shard in its_shards)])
            rows |= {shard: tables[split].slice(firsts[n], shard.utterances) for n, shard in enumerate(its_shards)}
        # Reels are in the order of the shuffle, so going backwards frees their ends.
        order = sorted(rows, key=lambda shard: -shuffle_key(rows[shard]["id"][0].as_py(), self.spool.seed))
        tasks = [
            Withdrawal(partial(self._pack, each, TaskRows(rows[each])), self._pieces(rows[each])) for each in order
        ]
        checksums = dict(zip(order, drain("Writing shards", tasks, self.spool, workers, is_last), strict=True))
        for split, its_shards in shards.items():
            column = np.frombuffer(b"".join(checksums[shard] for shard in its_shards), "<u8")
            tables[split] = tables[split].append_column(CHECKSUM, pa.array(column))

    def _pack(self, shard: Shard, rows: TaskRows) -> bytes:
        """Returns the samples' checksums."""
        receipt = f"{shard.name}.checksums"
        with suppress(MissingFileError):
            if getattr(self.staged.stat(shard.name), "size", 0) == shard.size:
                kept = self.staged.read(receipt)
                if not self.staged.is_local or kept == _checksums_on_disk(shard, rows.table, self.staged):
                    return kept
        self.staged.write(receipt, checksums := self._write_samples(shard, rows.table))
        return checksums

    def _write_samples(self, shard: Shard, rows: pa.Table) -> bytes:
        offsets, sizes, checksums = rows[OFFSET].to_numpy(), rows[SIZE].to_numpy(), np.empty(len(rows), "<u8")
        with self.staged.create(shard.name) as file:
            if hasattr(os, "posix_fallocate"):  # writes in random order are quicker into reserved room
                os.posix_fallocate(file.fileno(), 0, shard.size)
            for first in range(0, len(rows), _BATCH):
                for number, sample in self._samples(rows.slice(first, _BATCH)):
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
        for number, audios in self.spool.gather(self._pieces(rows)):
            key, payloads = sample_key(ids[number]), (*audios, (texts[number] or "").encode(), jsons[number])
            parts = (member(f"{key}.{field}", data) for field, data in zip(fields, payloads, strict=True))
            yield number, b"".join(chain.from_iterable(parts))

    def _pieces(self, rows: pa.Table) -> list[pa.ChunkedArray]:
        return [rows[piece_column(column)] for column in self.audio_columns]


def _checksums_on_disk(shard: Shard, rows: pa.Table, staged: Folder) -> bytes:
    """After a power failure, a file can have its size but not its content."""
    edges = pairwise((*rows[OFFSET].to_pylist(), shard.size - len(TRAILER)))
    return np.array([checksum(staged.read(shard.name, start, end - start)) for start, end in edges], "<u8").tobytes()
