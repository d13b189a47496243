"""A stream's position, and the plan that goes on from there. Earlier plans are replayed, never stored."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.errors import UsageError
from .plan import Plan, Planner, TooFewUtterancesError

log = logging.getLogger(__name__)

type Legs = tuple[tuple[int, int], ...]  # (world size, steps taken at that size), in order


class Position(NamedTuple):
    """It is the same on every rank, and means the same at any world size."""

    epoch: int
    legs: Legs = ()
    unfinished: tuple[Legs, ...] = ()  # the epochs just before, each of which left a remainder to the next

    @property
    def step(self) -> int:
        return sum(steps for _, steps in self.legs)


class Schedule:
    """One rank's way through the rest of an epoch."""

    def __init__(self, planner: Planner, start: Position, rank: int, world_size: int) -> None:
        self.start, self._planner, self._rank, self._world_size = start, planner, rank, world_size
        self._past, self._taken = start.legs, 0
        if start.legs and start.legs[-1][0] == world_size:
            self._past, self._taken = start.legs[:-1], start.legs[-1][1]
        self._first = self._taken

        rest = np.empty(0, np.int32)
        for epoch, legs in enumerate(start.unfinished, start.epoch - len(start.unfinished)):
            rest = self._replay(rest, epoch, legs)
        self._plan: Plan | None = None
        if not self._past:
            self._plan = self._open(rest, start.epoch, world_size)
        else:
            rest = self._replay(rest, start.epoch, self._past)
            try:
                self._plan = Plan(planner, rest, world_size, start.epoch)
            except TooFewUtterancesError:
                log.warning(
                    f"The {len(rest)} utterances left in epoch {start.epoch} cannot give {world_size} ranks "
                    "equal steps, so they open the next epoch."
                )
        _check_steps(self._taken, self._plan)

    def __len__(self) -> int:
        return Position(0, self._past).step + (self._plan.steps(self._rank) if self._plan else 0)

    @property
    def position(self) -> Position:
        return self.start._replace(legs=(*self._past, (self._world_size, self._taken)) if self._taken else self._past)

    def windows(self) -> Iterator[list[np.ndarray]]:
        return self._plan.windows(self._rank, self._taken) if self._plan else iter(())

    def advance(self) -> None:
        self._taken += 1

    def rewind(self) -> None:
        self._taken = self._first

    def start_of(self, epoch: int) -> Position:
        """Where another epoch starts. The next one takes over a remainder that this one cannot deliver."""
        if epoch == self.start.epoch + 1 and not self._plan:
            return Position(epoch, (), (*self.start.unfinished, self._past))
        return Position(epoch)

    def _replay(self, rest: np.ndarray, epoch: int, legs: Legs) -> np.ndarray:
        for leg, (world_size, steps) in enumerate(legs):
            plan = Plan(self._planner, rest, world_size, epoch) if leg else self._open(rest, epoch, world_size)
            _check_steps(steps, plan)
            rest = plan.rest(steps)
        return rest

    def _open(self, remainder: np.ndarray, epoch: int, world_size: int) -> Plan:
        """The plan of a whole epoch, led by what the one before left over."""
        pool = np.concatenate([remainder, self._planner.order(epoch)])
        try:
            return Plan(self._planner, pool, world_size, epoch, len(remainder))
        except TooFewUtterancesError:
            if not len(remainder):
                raise
        # Batches of one row each. The epoch alone has a plan, and so has any multiple of the world size.
        spare = min(len(remainder), len(pool) % world_size)
        log.warning(f"To keep steps equal, {spare} utterances left from epoch {epoch - 1} come only in epoch {epoch}.")
        return Plan(self._planner, pool[spare:], world_size, epoch, len(remainder) - spare)


def _check_steps(steps: int, plan: Plan | None) -> None:
    if steps and steps > (plan.most_steps() if plan else 0):
        raise UsageError("The stream state counts more steps than its epoch has. Restore an unedited state.")
