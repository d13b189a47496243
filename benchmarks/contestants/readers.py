"""Times one epoch of ours, and prints a JSON line: `readers.py MODE URL`.

This process's imports are not timed. Opening the index is, and so is all that workers do to start.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import s3fs  # noqa: F401
import torch  # noqa: F401
from archives import CORES
from epochs import BATCH_SECONDS, Batches, time_epoch

from speechshards.loaders import ShardStream
from speechshards.loaders.core.storage import open_folder

type Open = Callable[[], ShardStream]


def pair(batch: dict[str, Any]) -> tuple[Any, Any]:
    return batch["audio"], batch["lengths"]


def bare(open_stream: Open) -> None:
    time_epoch(lambda: map(pair, open_stream()))


def resumed(open_stream: Open) -> None:
    with open_stream() as earlier:
        for _ in islice(earlier, len(earlier) * 9 // 10):
            pass

    def rest() -> Batches:
        (stream := open_stream()).load_state_dict(earlier.state_dict())
        return map(pair, stream)

    time_epoch(rest)


def inline(open_stream: Open) -> None:
    time_epoch(lambda: open_stream().to_torch(0, pair))


def first(open_stream: Open) -> None:
    time_epoch(lambda: open_stream().to_torch(CORES, pair))


def later(open_stream: Open) -> None:
    next(iter(open_stream().to_torch(1, pair)))  # the workers' server has then imported torch
    first(open_stream)


MODES = {"speechshards": bare, "resumed": resumed, "inline": inline, "first": first, "later": later}

if __name__ == "__main__":
    mode, url = sys.argv[1:]
    splits = list(json.loads(open_folder(url).read("index.json"))["splits"])
    MODES[mode](partial(ShardStream, url, splits, batch_seconds=BATCH_SECONDS))
