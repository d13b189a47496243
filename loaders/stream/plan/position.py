"""Where a run stands. It is the same on every rank, and means the same at any world size and batch size."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .batching import Limits
from .mix import Times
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


@dataclass(frozen=True)
class Position:
    epoch: int
    starts: Times
    ends: Times = ()  # with quotas. The epoch's first step fixes them, so other weights apply from the next epoch
    legs: tuple[Leg, ...] = ()
    owed: tuple[int, ...] = ()  # rows that the epoch before deferred
    inherited: Inherited | None = None

    def following(self, owed: tuple[int, ...] = ()) -> Position:
        """The start of the next epoch."""
        return Position(self.epoch + 1, self.ends or self.starts, owed=owed)

    @property
    def is_whole_epoch(self) -> bool:
        """Whether just that lies ahead."""
        return not (self.legs or self.owed or self.inherited)

    @property
    def step(self) -> int:
        return sum(leg.taken for leg in self.legs) + (self.inherited.step if self.inherited else 0)
