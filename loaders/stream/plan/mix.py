"""An epoch is a stretch of each component's walk. The stretches are interleaved into one pool."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .batching import Batcher
from .runs import Runs
from .shuffle import random_bits
from .walk import Walk

type Times = tuple[int, ...]  # one on each walk


@dataclass(frozen=True)
class Mix:
    walks: Sequence[Walk]
    quotas: Times | None  # about how far an epoch goes on each walk. None: an epoch has each row once

    def average(self, totals: Sequence[int]) -> int:
        """For an epoch, given the total over one pass of each walk."""
        quotas = self.quotas or [walk.duration for walk in self.walks]
        parts = zip(totals, quotas, self.walks, strict=True)
        return max(1, sum(total * quota // walk.duration for total, quota, walk in parts))

    def ends(self, starts: Times, batcher: Batcher, load: int, batches: int) -> Times:
        """The walks go on side by side, by their quotas, until their rows make up `load` and can fill `batches`.

        So the shares of time are exact, and so is the number of steps. What varies a little is the epoch's duration.
        """
        assert self.quotas
        quotas, count, pace = self.quotas, len(self.walks), max(self.quotas)
        origins = [walk.row_start(start) for walk, start in zip(self.walks, starts, strict=True)]

        def times(turn: int) -> Times:
            """In each turn one walk gains one tick at most, so the epoch can end after any row."""
            return tuple(at + (turn + n) // count * quotas[n] // pace for n, at in enumerate(starts))

        def is_past(turn: int) -> bool:
            loads = rows = 0
            for time, origin, (by_time, by_load, by_rows) in zip(times(turn), origins, rulers, strict=True):
                mark = by_time.mark(time - origin)
                loads, rows = loads + by_load.distance(mark), rows + by_rows.distance(mark)
            return loads > load and rows > batches

        horizon = count * (pace + pace // 8)
        while True:
            ahead = self._stretches(starts, times(horizon))
            rulers = [runs.rulers(np.arange(len(batcher.loads)), batcher.loads, batcher.ones) for runs in ahead]
            if is_past(horizon):
                return times(bisect_left(range(horizon), True, key=is_past) - 1)
            horizon *= 2

    def pool(self, epoch: int, starts: Times, ends: Times, key: object | None) -> Runs:
        """Any part of it has about the same share of each component. Without `ends`, it has each row once."""
        stretches = self._stretches(starts, ends) if ends else [walk.once(epoch) for walk in self.walks]
        if (count := len(stretches)) == 1:
            return stretches[0]
        # Pieces of blocks even out the windows' shares. Among many components they would land in different windows.
        pieces = [max(walk.shortest_run, walk.block_rows * min(count, 8) // 8) for walk in self.walks]
        stretches = list(map(Runs.in_pieces, stretches, pieces, strict=True))
        phases = (random_bits(count, key, "phases") >> np.uint64(33)).tolist()
        moments = np.concatenate(list(map(_moments, stretches, phases, strict=True)))
        return Runs.join(stretches)[np.argsort(moments, kind="stable")]

    def _stretches(self, starts: Times, ends: Times) -> list[Runs]:
        return list(map(Walk.between, self.walks, starts, ends, strict=True))


def _moments(stretch: Runs, phase: int) -> np.ndarray:
    """One for each run, spread evenly from 0 to 2**31."""
    return (((np.arange(len(stretch)) << 31) + phase) // max(1, len(stretch))).astype(np.int32)
