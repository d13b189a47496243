"""Cutting rows, longest first, into batches.

A row's load is the part of a batch that it fills among rows of its own length. Rows of unequal length need more
batches than their loads add up to, but never more than `slack` more. So a number of steps can be fixed before anyone
knows which rows they will hold.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .runs import TICKS

_UNLIMITED = 2**31


class Limits(NamedTuple):
    batch_size: int | None
    batch_seconds: float | None  # of the padded batch


class Batcher:
    def __init__(self, limits: Limits, histogram: np.ndarray) -> None:
        """`histogram` counts the rows of each length. The tables here are by length too."""
        self.limits = limits
        ticks = math.floor(round(min(limits.batch_seconds or math.inf, 2**50) * TICKS, 6))
        most = min(limits.batch_size or _UNLIMITED, _UNLIMITED)
        self.capacities = (ticks // np.arange(len(histogram)).clip(1)).clip(1, most)

        # The shortest rows, up to about one batch in 32, all count as the longest of them. That lowers the slack.
        rough = _UNLIMITED // self.capacities
        floor = np.argmax(histogram.cumsum() * rough >= max(1, histogram @ rough // 32))
        capacities = self.capacities.clip(max=self.capacities[floor])
        self.full = 1024 * int(capacities[0])  # the load of a full batch
        self.loads = -(-self.full // capacities)
        self.loads[0] = 0
        self.ones = self.loads.clip(max=1)  # the measure that counts rows

        # Where the capacity rises from a to b within a batch, at worst all rows but its first are of the shorter kind.
        present = np.unique(capacities[histogram > 0]).tolist()
        self._waste = sum(-(-self.full * (a - 1) * (b - a) // (a * b)) for a, b in pairwise(present))
        self.slack = self._waste + int(np.ptp(self.loads[histogram > 0]))  # a window's edge may fall within a row

    def enough(self, load: int) -> int:
        """A number of batches that holds any rows of this load."""
        return -(-(load + self._waste) // self.full)

    def fewest(self, histogram: np.ndarray) -> int:
        """The batches that these rows need, when each is filled in turn. No other cutting gives fewer."""
        batches, room = 0, 0
        for length in np.flatnonzero(histogram)[::-1].tolist():
            lacking, room = divmod(room - int(histogram[length]), int(self.capacities[length]))
            batches -= lacking
        return batches

    def cut(self, lengths: np.ndarray, count: int) -> list[int]:
        """Where to split into `count` batches: at least the fewest possible, and at most one for each row.

        Batches are smaller where lengths fall steeply. That pads less, and gives all windows much the same batches.
        """
        capacities, loads = self.capacities[lengths], self.loads[lengths]
        falls = -np.diff(loads, append=loads[-1]) * 1024 // loads * (self.full // 1024)
        masses = np.cumsum(loads + falls) - falls - loads // 2
        total = int(masses[-1] + loads[-1] // 2)
        wanted = masses.searchsorted([total * number // count for number in range(1, count)]).tolist()

        reaches = np.arange(len(lengths)) + capacities  # the farthest end of a batch that starts at each row
        earliest = [len(lengths)]  # the edges that just leave the batches after them room for the rest
        for _ in wanted:
            earliest.append(int(reaches.searchsorted(earliest[-1])))

        edges = [0]
        for later, edge in zip(range(count - 1, 0, -1), wanted, strict=True):
            first, last = max(edges[-1] + 1, earliest[later]), min(int(reaches[edges[-1]]), len(lengths) - later)
            edges.append(min(max(edge, first), last))
        return edges[1:]
