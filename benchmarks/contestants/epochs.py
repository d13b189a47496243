"""The clock of every reader."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from archives import RATE

type Batches = Iterable[tuple[Any, Any]]  # padded audio, lengths

BATCH_SECONDS = 200


def time_epoch(batches: Callable[[], Batches]) -> None:
    """Prints a JSON line."""
    start, first, samples, cells = time.perf_counter(), 0.0, 0, 0
    for audio, lengths in batches():
        first = first or time.perf_counter() - start
        samples, cells = samples + int(lengths.sum()), cells + audio.shape[0] * audio.shape[1]
    rate = samples / RATE / (time.perf_counter() - start)
    print(json.dumps({"rate": rate, "first": first, "padding": 1 - samples / cells}))
