"""Dealing a pool of rows to the ranks, as batches. All ranks get batches of about the same length at each step."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .batching import Batcher
from .runs import Ruler, Runs
from .shuffle import random_bits, stratified

WINDOW_BYTES = 112 << 20
_WINDOW_ROWS = 1 << 14
_SMALL_SHARE = 16 << 20  # bytes for each rank, which may as well be fetched a row at a time
_SMALL_POOL = 1 << 16  # rows


class Shape(NamedTuple):
    """What is fixed before any shuffle. A round is one window for each rank."""

    world_size: int
    steps: int
    rounds: int
    is_sorted: bool  # as a whole, and not window by window
    deferred: int = 0  # rows that cannot give the ranks equal steps

    @classmethod
    def of(cls, batcher: Batcher, world_size: int, rows: int, load: int, needed: int, row_bytes: int) -> Shape:
        """For `rows` of this `load`, which fit in `needed` batches. The steps may be more than the rows can fill."""
        share = -(-load // world_size)
        usual = min(_WINDOW_ROWS, max(1, WINDOW_BYTES // row_bytes)) * load // rows
        # Few batches to a window would pad much, and be far from full.
        window = max(2 * batcher.full, min(max(usual, 11 * batcher.slack, 8 * batcher.full), 4 * usual))
        rounds = -(-share // window) if share > 2 * window else 1  # two are held at once, and one pads less
        steps = -(-(share + rounds * batcher.slack) // batcher.full)

        is_small = rows <= _SMALL_POOL and rows * row_bytes <= world_size * _SMALL_SHARE
        if not (is_small or world_size == rounds == 1 or share < 5 * batcher.slack or steps * world_size > rows):
            return cls(world_size, steps, rounds, False)
        roomy = min(needed + needed // 4, batcher.enough(load), rows)  # a few more batches pad less
        return cls(world_size, max(-(-needed // world_size), roomy // world_size), rounds, True)

    def round_steps(self) -> list[range]:
        return [range(a, b) for a, b in pairwise(self.steps * n // self.rounds for n in range(self.rounds + 1))]


class WindowDeal:
    """The pool is cut into windows by load, round after round. A rank sorts only its own."""

    def __init__(self, pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> None:
        self._pool, self._batcher, self._shape, self._key = pool, batcher, shape, key
        self._load, self._rows = Ruler.each(pool, batcher.loads, batcher.loads.clip(max=1))
        self._rounds = shape.round_steps()
        rooms = [len(steps) * batcher.full - batcher.slack for steps in self._rounds]
        self._room = sum(rooms) * shape.world_size
        ends = np.cumsum(np.repeat(rooms, shape.world_size)).tolist()
        self._edges = [0, *(end * self._load.total // self._room for end in ends)]

    def is_possible(self) -> bool:
        """False only where most batches have one row, so that a window can have fewer rows than steps."""
        steps = np.repeat(list(map(len, self._rounds)), self._shape.world_size)
        runs = self._load.edges.searchsorted(self._edges, "right") - 1
        in_whole_runs = self._rows.edges[runs[1:]] - self._rows.edges.take(runs[:-1] + 1, mode="clip")
        doubtful = np.flatnonzero(in_whole_runs < steps).tolist()
        return self._load.total <= self._room and all(len(self._window(n)) >= steps[n] for n in doubtful)

    def steps(self, rank: int) -> int:
        return self._shape.steps

    def windows(self, rank: int, step: int) -> Iterator[list[np.ndarray]]:
        """For each window, the rows of each batch, from `step` on."""
        for number, steps in enumerate(self._rounds):
            if step < steps.stop:
                yield self._batches(number, rank)[max(0, step - steps.start) :]

    def rest(self, step: int) -> Runs:
        """The pool without the rows that all ranks get before `step`."""
        ranks, parts, later = self._shape.world_size, [], 0
        for number, steps in enumerate(self._rounds):
            later += steps.start < step
            if steps.start < step < steps.stop:
                unseen = (np.concatenate(self._batches(number, rank)[step - steps.start :]) for rank in range(ranks))
                parts = [Runs.of(self._pool.lengths, np.sort(rows)) for rows in unseen]
        return Runs.join([*parts, self._load.between(self._edges[later * ranks], self._load.total)])

    def _window(self, number: int) -> np.ndarray:
        return self._load.between(*self._edges[number : number + 2]).rows()

    def _batches(self, number: int, rank: int) -> list[np.ndarray]:
        rows, count = self._window(number * self._shape.world_size + rank), len(self._rounds[number])
        rows = rows[np.argsort(~self._pool.lengths[rows], kind="stable")]
        batches = np.split(rows, self._batcher.cut(self._pool.lengths[rows], count)[1:-1])
        return [batches[n] for n in _step_order(count, self._key, number)]


class SortedDeal:
    """The whole pool is sorted and cut, and each step takes neighbouring batches. This scatters the reads."""

    def __init__(self, pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> None:
        self._lengths, self._shape, rows, ranks = pool.lengths, shape, pool.rows(), shape.world_size
        rows, self._deferred = np.split(rows, [len(rows) - shape.deferred])
        rows = rows[np.argsort(~pool.lengths[rows], kind="stable")]
        lengths, count = pool.lengths[rows], min(len(rows), shape.steps * ranks)
        if key is not None:  # or every epoch would have the same batches. Rows of one capacity can trade places
            capacities = batcher.capacities[lengths]
            noise = (random_bits(len(rows), key, "jitter") >> np.uint64(48)).astype(np.int64)
            rows = rows[np.lexsort(((np.arange(len(rows)) << 16) + noise * (capacities.clip(max=16) + 2), capacities))]
        batches = np.split(rows, batcher.cut(lengths, count)[1:-1]) if count else []
        order = [*_step_order(count // ranks, key, 0), count // ranks]  # a step that lacks some ranks comes last
        self._batches = [batch for step in order for batch in batches[step * ranks : (step + 1) * ranks]]

    def steps(self, rank: int) -> int:
        return len(self._batches[rank :: self._shape.world_size])

    def windows(self, rank: int, step: int) -> Iterator[list[np.ndarray]]:
        own = self._batches[rank :: self._shape.world_size]
        return filter(None, (own[max(step, steps.start) : steps.stop] for steps in self._shape.round_steps()))

    def rest(self, step: int) -> Runs:
        unseen = np.concatenate([self._deferred, *self._batches[step * self._shape.world_size :]])
        return Runs.of(self._lengths, np.sort(unseen))


def deal(pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> WindowDeal | SortedDeal:
    """Without a `key`, nothing is shuffled."""
    if not shape.is_sorted and (by_windows := WindowDeal(pool, batcher, shape, key)).is_possible():
        return by_windows
    return SortedDeal(pool, batcher, shape, key)


def _step_order(count: int, key: object | None, number: int) -> list[int]:
    return list(range(count)) if key is None else stratified(count, key, "steps", number).tolist()
