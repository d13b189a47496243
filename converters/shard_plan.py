"""Where every sample goes is settled first, so that each shard is a task of its own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..loaders.core.format import CHECKSUM, OFFSET, SHARD, SIZE, TRAILER, Shard, member_size, shard_spans, size_column
from ..loaders.core.prepare import piece_column, shuffle_key
from ..loaders.core.tables.paged import PagedTable
from ..loaders.core.tables.sort import sort
from .request import Request

ORDER = "_shuffle_key"


class ShardPlan(NamedTuple):
    rows: PagedTable  # shuffled, with the sizes of their audio, SIZE and ORDER
    shards: list[Shard]

    def stored_rows(self, checksums: dict[Shard, bytes]) -> Iterator[pa.Table]:
        """With the columns that say where each lies."""
        for number, (shard, first, last) in enumerate(shard_spans(self.shards)):
            sizes = self.rows.column(SIZE, first, last).to_numpy()
            places = {SHARD: np.full(len(sizes), number, np.int32), OFFSET: offsets_of(sizes), SIZE: sizes}
            rest = pa.table(places | {CHECKSUM: np.frombuffer(checksums[shard], "<u8")})
            for rows in self.rows.parts(None, first, last):
                yield _widened(rows.drop_columns([SIZE, ORDER]), rest.column_names, rest[: len(rows)].columns)
                rest = rest[len(rows) :]


def plan_shards(
    table: PagedTable, split: str, json_sizes: np.ndarray, audio_columns: list[str], request: Request
) -> ShardPlan:
    rows = PagedTable(sort(_measured(table, json_sizes, audio_columns, request.seed), ORDER, "id"))
    ends = np.cumsum(np.concatenate([[0], *(part[SIZE] for part in rows.parts([SIZE]))]))
    shards: list[Shard] = []
    first, room = 0, request.shard_size - len(TRAILER)
    while first < len(rows):
        last = max(first + 1, int(np.searchsorted(ends, ends[first] + room, "right")) - 1)
        size = int(ends[last] - ends[first]) + len(TRAILER)
        shards.append(Shard(f"{split}/audio_{len(shards)}.tar", size, last - first))
        first = last
    return ShardPlan(rows, shards)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Samples lie end to end."""
    return np.cumsum(sizes) - sizes


def _measured(table: PagedTable, json_sizes: np.ndarray, audio_columns: list[str], seed: int) -> Iterator[pa.Table]:
    for first, rows in zip(table.edges, table.parts(), strict=False):
        audio = [pc.struct_field(rows[piece_column(column)], "size") for column in audio_columns]
        payloads = [*audio, pc.binary_length(rows["text"]).fill_null(0), json_sizes[first : first + len(rows)]]
        sizes = sum(member_size(np.asarray(each, np.int64)) for each in payloads)
        keys = pa.array([shuffle_key(each, seed) for each in rows["id"].to_pylist()], pa.uint64())
        yield _widened(rows, [*map(size_column, audio_columns), SIZE, ORDER], [*audio, pa.array(sizes), keys])


def _widened(rows: pa.Table, names: list[str], columns: list[pa.ChunkedArray]) -> pa.Table:
    return pa.table([*rows.columns, *columns], [*rows.column_names, *names])
