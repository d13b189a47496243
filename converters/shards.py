"""Packing a split's spooled audio into shuffled shards."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ..loaders.errors import DataError, MissingFileError
from ..loaders.prepare.prepare import piece_column
from ..loaders.prepare.spool import Spool, shuffle_key
from ..loaders.prepare.workers import Task
from ..loaders.shards.index import CHECKSUM, OFFSET, SHARD, SIZE, Shard, size_column
from ..loaders.shards.sample import TRAILER, audio_field, checksum, member, member_size, sample_key
from ..loaders.storage.folder import Folder

_JSON = "_json"


class ShardPlan:
    """Where every sample goes is settled first, so that each shard is a task of its own."""

    def __init__(
        self, split: str, rows: pa.Table, columns: list[str], audio_columns: list[str], size_limit: int, seed: int
    ) -> None:
        keys = np.fromiter((shuffle_key(each, seed) for each in rows["id"].to_pylist()), np.uint64, len(rows))
        rows = rows.take(np.argsort(keys, kind="stable"))
        self._audio_columns = audio_columns
        self._json = pa.chunked_array([pa.array(part, pa.binary()) for part in json_rows(rows.select(columns))])
        payloads = [pc.struct_field(rows[piece_column(column)], "size") for column in audio_columns]
        for column, size in zip(audio_columns, payloads, strict=True):
            rows = rows.append_column(size_column(column), size)
        payloads += [pc.binary_length(rows["text"]).fill_null(0), pc.binary_length(self._json)]
        sizes = sum(member_size(payload.to_numpy().astype(np.int64)) for payload in payloads)
        ends = np.concatenate([[0], np.cumsum(sizes)])
        self.shards: list[Shard] = []
        self._firsts = [0]
        while (first := self._firsts[-1]) < len(rows):
            last = max(first + 1, int(np.searchsorted(ends, ends[first] + size_limit - len(TRAILER), "right")) - 1)
            size = int(ends[last] - ends[first]) + len(TRAILER)
            self.shards.append(Shard(f"{split}/audio_{len(self.shards)}.tar", size, last - first))
            self._firsts.append(last)
        numbers = np.repeat(np.arange(len(self.shards), dtype=np.int32), np.diff(self._firsts))
        for name, values in ((SHARD, numbers), (OFFSET, ends[:-1] - ends[self._firsts][numbers]), (SIZE, sizes)):
            rows = rows.append_column(name, pa.array(values))
        self._rows = rows

    def tasks(self, spool: Spool, staged: Folder) -> Iterator[Task[bytes]]:
        needed = self._rows.select(["id", "text", OFFSET, *map(piece_column, self._audio_columns)])
        needed = needed.append_column(_JSON, self._json)
        for shard, first in zip(self.shards, self._firsts, strict=False):
            rows = needed.take(np.arange(first, first + shard.utterances))  # a slice would pickle the whole table
            yield Task(partial(_pack, shard, rows, self._audio_columns, spool, staged), shard.size)

    def table(self, results: list[bytes]) -> pa.Table:
        return self._rows.append_column(CHECKSUM, pa.array(np.frombuffer(b"".join(results), "<u8")))


def json_rows(rows: pa.Table) -> Iterator[list[bytes]]:
    """Each row as its JSON member, some thousands at a time."""
    for batch in rows.to_batches(1 << 10):
        try:
            yield list(map(orjson.dumps, batch.to_pylist()))
        except TypeError as error:
            raise DataError(f"A column cannot be written as JSON ({error}). Remove it, or make it text.") from None


def _pack(shard: Shard, rows: pa.Table, audio_columns: list[str], spool: Spool, staged: Folder) -> bytes:
    """Returns the samples' checksums."""
    receipt = f"{shard.name}.checksums"
    with suppress(MissingFileError):
        if getattr(staged.stat(shard.name), "size", 0) == shard.size:
            kept = staged.read(receipt)
            if not staged.is_local or kept == _checksums_on_disk(shard, rows, staged):
                return kept
    ids, texts, offsets, jsons = (rows[column].to_pylist() for column in ("id", "text", OFFSET, _JSON))
    fields = [audio_field(column, str(spool.encoding.audio_format)) for column in audio_columns]
    checksums = np.empty(len(rows), "<u8")
    with staged.create(shard.name) as file:
        if hasattr(os, "posix_fallocate"):  # writes in random order are quicker into reserved room
            os.posix_fallocate(file.fileno(), 0, shard.size)
        for number, audios in spool.gather([rows[piece_column(column)] for column in audio_columns]):
            payloads = (*audios, (texts[number] or "").encode(), jsons[number])
            key = sample_key(ids[number])
            parts = (
                member(f"{key}.{field}", data) for field, data in zip((*fields, "txt", "json"), payloads, strict=True)
            )
            sample = b"".join(chain.from_iterable(parts))
            checksums[number] = checksum(sample)
            file.seek(offsets[number])
            file.write(sample)
        file.seek(shard.size - len(TRAILER))
        file.write(TRAILER)
    staged.write(receipt, checksums.tobytes())
    return checksums.tobytes()


def _checksums_on_disk(shard: Shard, rows: pa.Table, staged: Folder) -> bytes:
    """After a power failure, a file can have its size but not its content."""
    edges = pairwise((*rows[OFFSET].to_pylist(), shard.size - len(TRAILER)))
    return np.array([checksum(staged.read(shard.name, start, end - start)) for start, end in edges], "<u8").tobytes()
