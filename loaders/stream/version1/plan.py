"""The plan of version 1: each rank takes one run of the pool, in windows that are sorted, cut and shuffled."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..plan import random_bits
from .batching import OldLimits, cut, fewest_count, thrifty_count

BLOCK_BYTES = 4 << 20
WINDOW_BYTES = 112 << 20
_FEWEST_BLOCKS = 8


class NoPlanError(ValueError):
    """The ranks cannot have the same number of batches."""


@dataclass(frozen=True)
class OldPlanner:
    """What all of a stream's plans share. A row is an index into `lengths` and `sizes`, which are in stored order."""

    lengths: np.ndarray  # in samples
    sizes: np.ndarray  # in bytes
    shard_edges: np.ndarray  # the first row of each shard, and the end
    limits: OldLimits
    seed: int | None  # None: no shuffling
    even_steps: bool

    def order(self, epoch: int) -> np.ndarray:
        """Every row once, in blocks that one request can fetch."""
        if self.seed is None:
            return np.arange(len(self.lengths), dtype=np.int32)
        ends = np.cumsum(self.sizes, dtype=np.int64)
        block = max(1, min(BLOCK_BYTES, int(ends[-1]) // _FEWEST_BLOCKS))
        edges = [self.shard_edges]
        for start, end in pairwise(np.unique(self.shard_edges).tolist()):
            shard = ends[start:end] - (ends[start] - self.sizes[start])
            edges.append(start + _equal_parts(shard, max(1, int(shard[-1]) // block)))
        del ends
        return _shuffle_blocks(np.unique(np.concatenate(edges)), self.seed, epoch)


class OldPlan:
    """The rows of `pool` as batches for `world_size` ranks. The first `lead` rows get batches of their own."""

    def __init__(self, planner: OldPlanner, pool: np.ndarray, world_size: int, epoch: int, lead: int = 0) -> None:
        self._planner, self._pool, self._epoch = planner, pool, epoch
        self._deal_runs(world_size, lead)
        if planner.even_steps and not self._even_out():
            self._deal_batches(world_size)
            self._even_out()

    def steps(self, rank: int) -> int:
        return int(self._counts[self._ranks[rank]].sum())

    def most_steps(self) -> int:
        return max(map(self.steps, range(len(self._ranks))))

    def rest(self, steps: int) -> np.ndarray:
        """The pool without the rows that all ranks deliver in their first `steps` steps."""
        unseen = np.ones(len(self._pool), bool)
        for windows in self._ranks:
            left = steps
            for window in windows.tolist():
                if left >= self._counts[window]:
                    unseen[slice(*self._bounds[window])] = False
                elif left > 0:
                    unseen[np.concatenate(self._batches(window)[:left])] = False
                left -= int(self._counts[window])
        return self._pool[unseen]

    def _deal_runs(self, world_size: int, lead: int) -> None:
        """Give each rank a run that should make as many batches as the others."""
        limits, windows = self._planner.limits, []
        shares = limits.capacity(self._planner.lengths[self._pool])
        np.floor_divide(1 << 31, shares, out=shares)
        runs = _equal_parts(np.cumsum(shares, out=shares), world_size).tolist()
        del shares
        for start, end in pairwise(runs):
            edges = self._window_edges(self._planner.sizes[self._pool[start:end]])
            if limits.rows and not limits.samples:  # so that batches are full
                edges[:-1] -= edges[:-1] % limits.rows
            windows.append(np.append(start + edges, min(max(lead, start), end)))
        self._set_windows(windows, thrifty_count)

    def _deal_batches(self, world_size: int) -> None:
        """Cut first and deal afterwards. This scatters the reads, but finds a plan whenever there is one."""
        lengths, limits = self._planner.lengths[self._pool], self._planner.limits
        places = np.argsort(-lengths, kind="stable")
        fewest = fewest_count(lengths[places], limits)
        steps = -(-fewest // world_size)
        if steps * world_size > len(places):
            raise NoPlanError
        edges = np.array(cut(lengths[places], limits, steps * world_size))
        earliest = np.repeat(np.minimum.reduceat(places, edges[:-1]), np.diff(edges))
        order = np.argsort(earliest, kind="stable")
        self._pool = self._pool[places[order]]
        edges = np.append(np.flatnonzero(np.diff(earliest[order], prepend=-1)), len(order))
        sizes = np.add.reduceat(self._planner.sizes[self._pool], edges[:-1], dtype=np.int64)
        firsts = range(0, steps * world_size, steps)
        windows = [edges[first + self._window_edges(sizes[first : first + steps])] for first in firsts]
        self._set_windows(windows, fewest_count)

    def _window_edges(self, sizes: np.ndarray) -> np.ndarray:
        ends = np.cumsum(sizes, dtype=np.int64)
        count = -(-int(ends[-1]) // WINDOW_BYTES) if len(ends) else 0
        return _equal_parts(ends, count if count > 2 else 1)  # two are held at once, and one pads less

    def _set_windows(self, edges_by_rank: list[np.ndarray], count: Callable[[np.ndarray, OldLimits], int]) -> None:
        self._bounds: list[tuple[int, int]] = []
        self._ranks: list[np.ndarray] = []
        for edges in edges_by_rank:
            first = len(self._bounds)
            self._bounds += pairwise(sorted(set(edges.tolist())))
            self._ranks.append(np.arange(first, len(self._bounds)))
        counts = [count(self._sorted(window)[1], self._planner.limits) for window in range(len(self._bounds))]
        self._counts = np.array(counts, np.int64)

    def _even_out(self) -> bool:
        """Raise the windows' batch counts until all ranks take the same steps, if each has the rows for that."""
        steps, rows = self.most_steps(), np.array([end - start for start, end in self._bounds], np.int64)
        if any(rows[windows].sum() < steps for windows in self._ranks):
            return False
        for rank, windows in enumerate(self._ranks):
            while missing := steps - self.steps(rank):
                roomy = windows[self._counts[windows] < rows[windows]]
                self._counts[roomy[-missing:]] += 1
        return True

    def _sorted(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """The window's places in the pool, longest first, and for each the longest length from there on."""
        start, end = self._bounds[window]
        lengths = self._planner.lengths[self._pool[start:end]]
        order = np.argsort(-lengths, kind="stable")
        if self._planner.seed is not None and len(self._bounds) == 1:  # a lone window was jittered
            reach = self._planner.limits.capacity(lengths[order]).clip(max=min(64, len(order))) + 2
            noise = random_bits(len(order), self._planner.seed, self._epoch, "jitter") >> np.uint64(48)
            order = order[np.argsort((np.arange(len(order)) << 16) + noise.astype(np.int64) * reach, kind="stable")]
        return start + order, np.maximum.accumulate(lengths[order][::-1])[::-1]

    def _batches(self, window: int) -> list[np.ndarray]:
        places, lengths = self._sorted(window)
        batches = [places[a:b] for a, b in pairwise(cut(lengths, self._planner.limits, int(self._counts[window])))]
        if self._planner.seed is None:
            return batches
        return [batches[i] for i in _permutation(len(batches), self._planner.seed, self._epoch, window).tolist()]


def _equal_parts(ends: np.ndarray, count: int) -> np.ndarray:
    """The edges of `count` runs of about equal weight, given the running total of the weights."""
    total = int(ends[-1]) if len(ends) else 0
    return np.searchsorted(ends, [total * part // count for part in range(count + 1)], side="right")


def _permutation(count: int, *key: object) -> np.ndarray:
    return np.argsort(random_bits(count, *key), kind="stable")


def _shuffle_blocks(edges: np.ndarray, *key: object) -> np.ndarray:
    """All rows, with the runs between `edges` in random order, from a random row on."""
    order = _permutation(len(edges) - 1, *key, "blocks")
    starts, sizes = edges[:-1][order], np.diff(edges)[order]
    rows = np.repeat((starts - (np.cumsum(sizes) - sizes)).astype(np.int32), sizes)
    rows += np.arange(len(rows), dtype=np.int32)
    return np.roll(rows, int(random_bits(1, *key, "start")[0]) % len(rows))
