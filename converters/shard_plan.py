"""Where every sample goes is settled first, so that each shard is a task of its own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..loaders.prepare.spool import piece_column, shuffle_key
from ..loaders.prepare.tables import python_rows, reorder
from ..loaders.shards.index import OFFSET, SHARD, SIZE, Shard, size_column
from ..loaders.shards.sample import TRAILER, member_size
from .request import Request


def plan_shards(
    tables: dict[str, pa.Table], split: str, json_sizes: np.ndarray, audio_columns: list[str], request: Request
) -> list[Shard]:
    """Shuffles the split's table, and adds the columns that say where each row lies."""
    order = _shuffled(tables[split]["id"], request.seed)
    reorder(tables, split, order)
    rows = tables[split]
    payloads = [pc.struct_field(rows[piece_column(column)], "size") for column in audio_columns]
    for column, size in zip(audio_columns, payloads, strict=True):
        rows = rows.append_column(size_column(column), size)
    payloads.append(pc.binary_length(rows["text"]).fill_null(0))
    sizes = member_size(json_sizes[order]) + sum(member_size(each.to_numpy().astype(np.int64)) for each in payloads)
    ends = np.concatenate([[0], np.cumsum(sizes)])
    shards: list[Shard] = []
    firsts, room = [0], request.shard_size - len(TRAILER)
    while (first := firsts[-1]) < len(rows):
        last = max(first + 1, int(np.searchsorted(ends, ends[first] + room, "right")) - 1)
        size = int(ends[last] - ends[first]) + len(TRAILER)
        shards.append(Shard(f"{split}/audio_{len(shards)}.tar", size, last - first))
        firsts.append(last)
    numbers = np.repeat(np.arange(len(shards), dtype=np.int32), np.diff(firsts))
    for name, values in ((SHARD, numbers), (OFFSET, ends[:-1] - ends[firsts][numbers]), (SIZE, sizes)):
        rows = rows.append_column(name, pa.array(values))
    tables[split] = rows
    return shards


def _shuffled(ids: pa.ChunkedArray, seed: int) -> np.ndarray:
    keys = (shuffle_key(each, seed) for (each,) in python_rows(ids))
    return np.argsort(np.fromiter(keys, np.uint64, len(ids)), kind="stable")
