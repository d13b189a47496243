"""A dataset of any size in little space: its shards are links to a few real ones, so its ids repeat."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from speechshards.loaders.core.format import CHECKSUM, FRAMES, INDEX, OFFSET, RATE, SIZE, Index, Sidecar
from speechshards.loaders.core.storage import open_folder

COLUMNS = ["id", "duration"]
ROW_GROUP = 1 << 17


def enlarge(original, out, utterances):
    """Gives `out` the shards of the original's largest split, over and over, until its `train` has that many."""
    index, out = Index.read(open_folder(original)), Path(out)
    split = max(index.splits.values(), key=lambda split: split.utterances)
    rows = pq.ParquetFile(Path(original, split.table.name)).read([*COLUMNS, FRAMES, RATE, OFFSET, SIZE, CHECKSUM])
    (out / "train").mkdir(parents=True)
    shards, count, seconds = [], 0, 0.0
    for shard in cycle(split.shards):
        if count >= utterances:
            break
        shards.append(replace(shard, name=f"train/audio_{len(shards)}.tar"))
        (out / shards[-1].name).symlink_to(Path(original, shard.name).resolve())
        count += shard.utterances

    # Small pages, or the repeats would compress far better than a real table does.
    options = {"compression": "zstd", "use_dictionary": False, "max_rows_per_page": max(1024, len(rows))}
    with pq.ParquetWriter(path := out / "train/index.parquet", rows.schema, **options) as writer:
        for first in range(0, count, ROW_GROUP):
            group = rows.take(pa.array(np.arange(first, min(first + ROW_GROUP, count)) % len(rows)))
            writer.write_table(group)
            seconds += (group[FRAMES].to_numpy() / group[RATE].to_numpy()).sum()
    with path.open("rb") as file:
        table = Sidecar.of_file("train/index.parquet", file)
    split = replace(split, utterances=count, seconds=float(seconds), table=table, shards=shards)
    (out / INDEX).write_bytes(replace(index, columns=COLUMNS, splits={"train": split}, sidecars=[]).encode())
    return out
