"""Prints the batches of an epoch on 8 ranks, as JSON: `steps.py READER LIMIT VALUE SHARDS...`.

For each rank and step it gives the rows, the seconds of the longest, and the seconds of all.
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

RANKS = 8


def splits_of(shards: str) -> list[str]:
    return list(json.loads(Path(shards, "index.json").read_text())["splits"])


def ours(folders: list[str], rank: int, limit: str, value: int) -> Iterator[list[float]]:
    from speechshards.loaders import ShardStream

    entries = [(folder, splits_of(folder)) for folder in folders]
    stream = ShardStream(entries, rank=rank, world_size=RANKS, columns=[], **{limit: value})
    return ((batch["lengths"] / stream.sampling_rate).tolist() for batch in stream)


def by_lhotse(folders: list[str], rank: int, limit: str, value: int) -> Iterator[list[float]]:
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    tables = [Path(folder, split, "index.parquet") for folder in folders for split in splits_of(folder)]
    durations = [each for table in tables for each in pq.read_table(table)["duration"].to_pylist()]
    random.Random(0).shuffle(durations)
    cuts = CutSet([MonoCut(str(number), 0, duration, 0) for number, duration in enumerate(durations)])
    options = {{"batch_size": "max_cuts", "batch_seconds": "max_duration"}[limit]: value}
    sampler = DynamicBucketingSampler(
        cuts, num_buckets=30, shuffle=True, sync_buckets=True, rank=rank, world_size=RANKS, **options
    )
    return ([cut.duration for cut in batch] for batch in sampler)


if __name__ == "__main__":
    reader, limit, value, *folders = sys.argv[1:]
    ranks = [(by_lhotse if reader == "lhotse" else ours)(folders, rank, limit, int(value)) for rank in range(RANKS)]
    print(json.dumps([[(len(batch), max(batch), sum(batch)) for batch in batches] for batches in ranks]))
