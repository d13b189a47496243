"""One rank's way through the rest of an epoch. Earlier legs are replayed, never stored."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .batching import Batcher
from .deal import SortedDeal, deal
from .planner import Planner
from .position import Leg, Position

log = logging.getLogger(__name__)


class Schedule:
    def __init__(self, planner: Planner, start: Position, rank: int, world_size: int) -> None:
        planner = planner.on(start.former) if start.former else planner
        self._start, self._epoch, self._rank = start, planner.with_ends(start, world_size), rank
        limits, past, leg = planner.batcher.limits, start.legs, None
        if past and (past[-1].limits, past[-1].shape.world_size) == (limits, world_size):
            past, leg = past[:-1], past[-1]

        pool = planner.pool(self._epoch)
        for number, earlier in enumerate(past):
            batcher = Batcher(earlier.limits, planner.histogram)
            pool = deal(pool, batcher, earlier.shape, planner.key(start.epoch, number)).rest(earlier.taken)

        if start.is_whole_epoch:
            leg = Leg(limits, planner.shape(world_size), 0)
        elif not leg:
            shape = planner.shape_for(pool.histogram(len(planner.histogram)), world_size)
            if not (past or start.inherited):  # what is owed must not make the epoch any shorter
                shape = shape._replace(steps=max(shape.steps, planner.shape(world_size).steps))
            if shape.deferred:
                log.warning(
                    f"{shape.deferred} utterances left in epoch {start.epoch} cannot give {world_size} ranks "
                    "equal steps, so they join the next epoch."
                )
            leg = Leg(limits, shape, 0)
        self._past, self._leg = past, leg
        self._deal = deal(pool, planner.batcher, leg.shape, planner.key(start.epoch, len(past)))

    def __len__(self) -> int:
        """The steps of the whole epoch."""
        return self.position.step - self._leg.taken + self._deal.steps(self._rank)

    @property
    def position(self) -> Position:
        if not self._leg.taken:
            return self._start
        return replace(self._epoch, legs=(*self._past, self._leg))

    @property
    def is_scattered(self) -> bool:
        """Whether neighbouring rows go to different ranks."""
        return isinstance(self._deal, SortedDeal) and self._leg.shape.world_size > 1

    def windows(self) -> Iterator[list[np.ndarray]]:
        """For each window that is still to come, the rows of each batch."""
        windows = self._deal.windows(self._rank, self._leg.taken)
        if former := self._start.former:
            return (list(map(former.present_rows, window)) for window in windows)
        return windows

    def advance(self) -> None:
        self._leg = self._leg._replace(taken=self._leg.taken + 1)

    def following(self) -> Position:
        """The start of the next epoch."""
        return self._epoch.following(tuple(self._deal.rest(self._leg.shape.steps).rows().tolist()))
