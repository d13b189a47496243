"""Dealing a pool of rows to the ranks, as batches. All ranks get batches of about the same length at each step."""

from collections.abc import Iterator

import numpy as np

from .batching import Batcher
from .runs import TICKS, Runs
from .shape import Shape
from .shuffle import random_bits, stratified


def deal(pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> WindowDeal | SortedDeal:
    """Without a `key`, nothing is shuffled."""
    if not shape.is_sorted and (by_windows := WindowDeal(pool, batcher, shape, key)).is_possible:
        return by_windows
    return SortedDeal(pool, batcher, shape, key)


class WindowDeal:
    """The pool is cut into windows by load, round after round. A rank sorts only its own.

    The windows of a round get equal numbers of batches, which are ranked by cost and then taken in one order.
    """

    def __init__(self, pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> None:
        self._lengths, self._batcher, self._shape, self._key = pool.lengths, batcher, shape, key
        self._rounds = shape.round_steps()
        self._load, rows = pool.rulers(batcher.loads, batcher.ones)
        steps = np.repeat(list(map(len, self._rounds)), shape.world_size)  # of each window
        rooms = np.cumsum(steps * batcher.full - batcher.slack).tolist()
        self._edges = [0, *(room * self._load.total // rooms[-1] for room in rooms)]

        # Where most batches have one row, a window can have fewer rows than steps.
        runs = self._load.edges.searchsorted(self._edges, "right") - 1
        in_whole_runs = rows.edges[runs[1:]] - rows.edges.take(runs[:-1] + 1, mode="clip")
        doubtful = np.flatnonzero(in_whole_runs < steps).tolist()
        self.is_possible = self._load.total <= rooms[-1] and all(len(self._window(n)) >= steps[n] for n in doubtful)

    def steps(self, rank: int) -> int:
        return self._shape.steps

    def windows(self, rank: int, step: int) -> Iterator[list[np.ndarray]]:
        """For each window, the rows of each batch, from `step` on."""
        for number, steps in enumerate(self._rounds):
            if step < steps.stop:
                yield self._batches(number, rank)[max(0, step - steps.start) :]

    def rest(self, step: int) -> Runs:
        """The pool without the rows that all ranks get before `step`."""
        ranks, begun, parts = self._shape.world_size, sum(steps.start < step for steps in self._rounds), []
        if begun and step in (steps := self._rounds[begun - 1]):
            unseen = (np.concatenate(self._batches(begun - 1, rank)[step - steps.start :]) for rank in range(ranks))
            parts = [Runs.of(self._lengths, np.sort(rows)) for rows in unseen]
        return Runs.join([*parts, self._load.between(self._edges[begun * ranks], self._load.total)])

    def _window(self, number: int) -> np.ndarray:
        return self._load.between(*self._edges[number : number + 2]).rows()

    def _batches(self, number: int, rank: int) -> list[np.ndarray]:
        rows = _longest_first(self._window(number * self._shape.world_size + rank), self._lengths)
        batches = np.split(rows, self._batcher.cut(self._lengths[rows], len(self._rounds[number])))
        batches.sort(key=lambda batch: -_cost(len(batch), int(self._lengths[batch[0]])))
        return [batches[n] for n in _step_order(len(batches), self._key, number)]


class SortedDeal:
    """The whole pool is sorted and cut, and each step takes neighbouring batches. This scatters the reads."""

    def __init__(self, pool: Runs, batcher: Batcher, shape: Shape, key: object | None) -> None:
        self._lengths, self._shape, rows, ranks = pool.lengths, shape, pool.rows(), shape.world_size
        rows, self._deferred = np.split(rows, [len(rows) - shape.deferred])
        rows = _longest_first(rows, pool.lengths)
        lengths, count = pool.lengths[rows], min(len(rows), shape.steps * ranks)
        if key is not None:  # or every epoch would have the same batches
            rows = rows[_jitter(batcher.capacities[lengths], key)]
        batches = np.split(rows, batcher.cut(lengths, count)) if count else []
        order = [*_step_order(count // ranks, key, 0), count // ranks]  # a step that lacks some ranks comes last
        self._batches = [batch for step in order for batch in batches[step * ranks : (step + 1) * ranks]]

    def steps(self, rank: int) -> int:
        return len(range(rank, len(self._batches), self._shape.world_size))

    def windows(self, rank: int, step: int) -> Iterator[list[np.ndarray]]:
        own = self._batches[rank :: self._shape.world_size]
        return filter(None, (own[max(step, steps.start) : steps.stop] for steps in self._shape.round_steps()))

    def rest(self, step: int) -> Runs:
        unseen = np.concatenate([self._deferred, *self._batches[step * self._shape.world_size :]])
        return Runs.of(self._lengths, np.sort(unseen))


def _longest_first(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return rows[np.argsort(~lengths[rows], kind="stable")]


def _cost(rows: int, length: int) -> int:
    """About what a model spends on a batch: attention doubles the cost of each second at 30 s."""
    return rows * length * (30 * TICKS + length)


def _jitter(capacities: np.ndarray, key: object) -> np.ndarray:
    """An order that moves each row by up to a batch, but only among rows of its capacity, so that all cuts hold."""
    noise = (random_bits(len(capacities), key, "jitter") >> np.uint64(48)).astype(np.int64)
    return np.lexsort(((np.arange(len(capacities)) << 16) + noise * (capacities.clip(max=16) + 2), capacities))


def _step_order(count: int, key: object | None, number: int) -> list[int]:
    return list(range(count)) if key is None else stratified(count, key, "steps", number).tolist()
