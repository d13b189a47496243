"""The clock of every reader."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from archives import RATE

type Batches = Iterable[tuple[Any, Any]]  # padded audio, lengths

BATCH_SECONDS = 200


class Clock:
    def __init__(self) -> None:
        self._start, self._first, self._samples, self._cells = time.perf_counter(), 0.0, 0, 0

    def count(self, audio: Any, lengths: Any) -> None:
        self._first = self._first or time.perf_counter() - self._start
        self._samples += int(lengths.sum())
        self._cells += audio.shape[0] * audio.shape[1]

    def report(self) -> None:
        """As a JSON line."""
        rate = self._samples / RATE / (time.perf_counter() - self._start)
        print(json.dumps({"rate": rate, "first": self._first, "padding": 1 - self._samples / self._cells}))


def time_epoch(batches: Callable[[], Batches]) -> None:
    clock = Clock()
    for audio, lengths in batches():
        clock.count(audio, lengths)
    clock.report()
