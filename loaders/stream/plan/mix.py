"""An epoch is a stretch of each component's walk. The stretches are interleaved into one pool."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .batching import Batcher
from .runs import Ruler, Runs
from .shuffle import random_bits
from .walk import Walk

type Times = tuple[int, ...]  # one on each walk


@dataclass(frozen=True)
class Mix:
    walks: Sequence[Walk]
    quotas: Times | None  # about how far an epoch goes on each walk. None: exactly one pass

    def expected(self, table: np.ndarray) -> int:
        """The total of the table's entries over the rows of an average epoch."""
        quotas = self.quotas or [walk.duration for walk in self.walks]
        totals = (int(walk.blocks.sums(table)[0].sum()) for walk in self.walks)
        return sum(
            total * quota // walk.duration for total, quota, walk in zip(totals, quotas, self.walks, strict=True)
        )

    def ends(self, starts: Times, batcher: Batcher, load: int, fewest_rows: int) -> Times:
        """The walks go on side by side, by their quotas, for as long as their rows stay within `load`.

        So the shares of time are exact, and so is the number of steps. What varies a little is the epoch's duration.
        """
        assert self.quotas
        quotas, count, pace = self.quotas, len(self.walks), max(self.quotas)
        tables = np.arange(len(batcher.loads)), batcher.loads, batcher.loads.clip(max=1)

        def times(turn: int) -> Times:
            """In each turn one walk gains one tick at most, so the epoch can end after any row."""
            return tuple(at + (turn + n) // count * quotas[n] // pace for n, at in enumerate(starts))

        def is_past(turn: int) -> bool:
            loads = rows = 0
            for time, origin, (by_time, by_load, by_rows) in zip(times(turn), origins, rulers, strict=True):
                mark = by_time.mark(time - origin)
                loads, rows = loads + by_load.distance(mark), rows + by_rows.distance(mark)
            return loads > load and rows > fewest_rows

        horizon = count * (pace + pace // 8)
        while True:
            ahead = zip(self.walks, starts, times(horizon), strict=True)
            rulers = [Ruler.each(walk.between(start, end), *tables) for walk, start, end in ahead]
            origins = [walk.row_start(start) for walk, start in zip(self.walks, starts, strict=True)]
            if is_past(horizon):
                return times(bisect_left(range(horizon), True, key=is_past) - 1)
            horizon *= 2

    def pool(self, epoch: int, starts: Times, ends: Times, key: object | None) -> Runs:
        """Any part of it has about the same share of each component. Without `ends`, it has each row once."""
        if ends:
            stretches = [walk.between(a, b) for walk, a, b in zip(self.walks, starts, ends, strict=True)]
        else:
            stretches = [walk.once(epoch) for walk in self.walks]
        if len(stretches) == 1:
            return stretches[0]
        phases = (random_bits(len(stretches), key, "phases") >> np.uint64(33)).tolist()
        moments = [
            ((np.arange(len(s)) << 31) + phase) // max(1, len(s)) for s, phase in zip(stretches, phases, strict=True)
        ]
        return Runs.join(stretches)[np.argsort(np.concatenate(moments, dtype=np.int32), kind="stable")]
