"""Where a run stands. It is the same on every rank, and means the same at any world size and batch size."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .batching import Limits
from .mix import Mix, Times
from .runs import Runs
from .shape import Shape


class Leg(NamedTuple):
    """A part of an epoch, with one world size and one batch size. It deals the rows that earlier legs left."""

    limits: Limits
    shape: Shape
    taken: int  # steps


class Inherited(NamedTuple):
    """The part of an epoch that a state of version 1 records."""

    state: Any
    step: int
    unseen: Runs


class Former(NamedTuple):
    """The data as it was when an epoch began, which has since grown. The epoch is planned on that to its end."""

    description: Any  # for the state
    mix: Mix
    histogram: np.ndarray
    split_ends: np.ndarray
    shifts: np.ndarray  # how far each split's rows have moved
    heirs: list[int | None]  # for each present walk, the former one whose place it takes over

    def present_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows + self.shifts[self.split_ends.searchsorted(rows, "right")]

    def present_start(self, start: Position) -> Position:
        """Of an epoch. A walk that is new or has new rows begins a pass."""
        times = tuple(0 if place is None else start.starts[place] for place in self.heirs)
        return Position(start.epoch, times, owed=tuple(self.present_rows(np.array(start.owed, np.int64)).tolist()))


@dataclass(frozen=True)
class Position:
    epoch: int
    starts: Times
    ends: Times = ()  # with quotas. The epoch's first step fixes them, so other weights apply from the next epoch
    legs: tuple[Leg, ...] = ()
    owed: tuple[int, ...] = ()  # rows that the epoch before deferred
    inherited: Inherited | None = None
    former: Former | None = None  # then the times and rows are its own

    def following(self, owed: tuple[int, ...] = ()) -> Position:
        """The start of the next epoch."""
        start = Position(self.epoch + 1, self.ends or self.starts, owed=owed)
        return self.former.present_start(start) if self.former else start

    @property
    def is_whole_epoch(self) -> bool:
        """Whether just that lies ahead."""
        return not (self.legs or self.owed or self.inherited)

    @property
    def step(self) -> int:
        return sum(leg.taken for leg in self.legs) + (self.inherited.step if self.inherited else 0)
