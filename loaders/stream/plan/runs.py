"""Long sequences of rows, held as runs of neighbours, so that nothing but their lengths takes memory for each row.

A row is an index into `lengths`, which is in stored order and counts ticks. A row of length 0 is left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

TICKS = 200  # in a second. Two bytes then hold five minutes
LONGEST_RUN = 512
_ROWS_AT_ONCE = 1 << 16

type Mark = tuple[int, int]  # a run, and a number of rows into it


def count_lengths(lengths: np.ndarray) -> np.ndarray:
    """How many rows have each."""
    counts = np.zeros(int(lengths.max()) + 1, np.int64)
    for first in range(0, len(lengths), _ROWS_AT_ONCE):
        counts[1:] += np.bincount(lengths[first : first + _ROWS_AT_ONCE], minlength=len(counts))[1:]
    return counts


@dataclass(frozen=True)
class Runs:
    lengths: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray, rows: np.ndarray) -> Runs:
        firsts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (rows % LONGEST_RUN == 0))
        return cls(lengths, rows[firsts].astype(np.int32), np.diff(firsts, append=len(rows)).astype(np.int16))

    @classmethod
    def join(cls, parts: Sequence[Runs]) -> Runs:
        starts, counts = np.concatenate([p.starts for p in parts]), np.concatenate([p.counts for p in parts])
        return cls(parts[0].lengths, starts, counts)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | np.ndarray) -> Runs:
        return Runs(self.lengths, self.starts[which], self.counts[which])

    def between(self, start: Mark, end: Mark) -> Runs:
        starts, counts = self.starts[start[0] : end[0] + 1].copy(), self.counts[start[0] : end[0] + 1].copy()
        if end[0] < len(self):
            counts[-1] = end[1]
        starts[:1] += start[1]
        counts[:1] -= start[1]
        return Runs(self.lengths, starts, counts)[counts > 0]

    def in_pieces(self, most: int) -> Runs:
        """The same rows, in runs of at most so many."""
        skipped = np.arange(0, self.counts.max(initial=0), most, dtype=np.int16)
        counts = np.minimum(self.counts[:, None] - skipped, most).ravel()
        return Runs(self.lengths, (self.starts[:, None] + skipped).ravel(), counts)[counts > 0]

    def rows(self) -> np.ndarray:
        rows = self._all_rows()
        return rows[self.lengths[rows] > 0]

    def rulers(self, *measures: np.ndarray) -> list[Ruler]:
        """A measure gives a width for each length, such as its time or its load."""
        edges = [np.zeros(len(self) + 1, np.int64) for _ in measures]
        for part, lengths in self._parts():
            firsts = np.cumsum(self.counts[part]) - self.counts[part]
            for widths, measure in zip(edges, measures, strict=True):
                widths[1:][part] = np.add.reduceat(measure.take(lengths), firsts)
        return [Ruler(self, m, np.cumsum(widths, out=widths)) for widths, m in zip(edges, measures, strict=True)]

    def histogram(self, size: int) -> np.ndarray:
        """How many rows have each length."""
        counts = sum((np.bincount(lengths, minlength=size) for _, lengths in self._parts()), np.zeros(size, np.int64))
        counts[0] = 0
        return counts

    def _all_rows(self) -> np.ndarray:
        rows = np.repeat(self.starts - (np.cumsum(self.counts) - self.counts), self.counts)
        rows += np.arange(len(rows))
        return rows

    def _parts(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some runs at a time, with the lengths of their rows."""
        step = _ROWS_AT_ONCE // int(self.counts.max(initial=1))
        for first in range(0, len(self), step):
            part = slice(first, first + step)
            yield part, self.lengths.take(self[part]._all_rows()).astype(np.intp)


@dataclass(frozen=True)
class Ruler:
    """Distances along `runs`, in one measure."""

    runs: Runs
    measure: np.ndarray
    edges: np.ndarray  # the distance to each run, and to the end

    @property
    def total(self) -> int:
        return int(self.edges[-1])

    def mark(self, distance: int) -> Mark:
        """The place after all rows that end within `distance`."""
        run = int(self.edges.searchsorted(distance, "right")) - 1
        return run, int(self._widths(run).cumsum().searchsorted(distance - self.edges[run], "right"))

    def distance(self, mark: Mark) -> int:
        run, rows = mark
        return int(self.edges[run] + self._widths(run)[:rows].sum())

    def between(self, start: int, end: int) -> Runs:
        """The rows that end after `start`, and within `end`."""
        return self.runs.between(self.mark(start), self.mark(end))

    def _widths(self, run: int) -> np.ndarray:
        runs = self.runs
        return self.measure[runs.lengths[runs.starts[run] :][: runs.counts[run]] if run < len(runs) else slice(0)]
