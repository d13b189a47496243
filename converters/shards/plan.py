"""Where every sample goes is settled first, so that each shard is a task of its own."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.format import CHECKSUM, OFFSET, SHARD, SIZE, TRAILER, Shard, member_size, shard_spans, size_column
from ...loaders.core.prepare import PreparedSplit, shuffle_key, spooled
from ...loaders.core.tables import Table
from ..request import Request

ORDER = "_shuffle_key"


class ShardPlan:
    def __init__(self, name: str, split: PreparedSplit, json_sizes: np.ndarray, request: Request, before: int) -> None:
        """`before` is the number of shards that the split has already."""
        (table, self.codec), self._before = split, before
        self.rows = Table(_measured(table, json_sizes, request.seed)).sorted(ORDER, "id")
        self.shards: list[Shard] = []
        ends = np.cumsum(np.append(0, self.rows.column(SIZE)))
        first, room = 0, request.shard_size - len(TRAILER)
        while first < len(table):
            last = max(first + 1, int(np.searchsorted(ends, ends[first] + room, "right")) - 1)
            size = int(ends[last] - ends[first]) + len(TRAILER)
            self.shards.append(Shard(f"{name}/audio_{before + len(self.shards)}.tar", size, last - first))
            first = last

    def stored_rows(self, columns: list[str], audio: list[str], checksums: Mapping[Shard, bytes]) -> Iterator[pa.Table]:
        """These columns, and those that say where each sample lies."""
        for number, (shard, first, last) in enumerate(shard_spans(self.shards), self._before):
            sizes = self.rows.column(SIZE, first, last).to_numpy()
            places = {SHARD: np.full(len(sizes), number, np.int32), OFFSET: offsets_of(sizes), SIZE: sizes}
            places[CHECKSUM] = np.frombuffer(checksums[shard], "<u8")
            for rows in self.rows.parts(None, first, last):
                stored = {name: rows[name] for name in columns}
                stored |= dict(zip(map(size_column, audio), spooled(rows, "size"), strict=True))
                yield pa.table(stored | {name: values[: len(rows)] for name, values in places.items()})
                places = {name: values[len(rows) :] for name, values in places.items()}


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Samples lie end to end."""
    return np.cumsum(sizes) - sizes


def _measured(table: Table, json_sizes: np.ndarray, seed: int) -> Iterator[pa.Table]:
    for rows in table.parts():
        payloads = [*spooled(rows, "size"), pc.binary_length(rows["text"]).fill_null(0), json_sizes[: len(rows)]]
        sizes = sum(member_size(np.asarray(each, np.int64)) for each in payloads)
        keys = pa.array([shuffle_key(each, seed) for each in rows["id"].to_pylist()], pa.uint64())
        yield rows.append_column(SIZE, [sizes]).append_column(ORDER, keys)
        json_sizes = json_sizes[len(rows) :]
