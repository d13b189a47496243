"""What all of a stream's epochs share: their shape, and where each starts and ends."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core.errors import UsageError
from .batching import Batcher, Limits
from .deal import Shape
from .mix import Mix
from .position import Position
from .runs import Runs


class Planner:
    def __init__(
        self,
        mix: Mix,
        histogram: np.ndarray,
        limits: Limits,
        seed: int | None,
        even_steps: bool,
    ) -> None:
        """Without a `seed`, nothing is shuffled."""
        self.mix, self.histogram, self.batcher = mix, histogram, Batcher(limits, histogram)
        self._seed, self._even_steps = seed, even_steps
        self._lengths, self.origin = mix.walks[0].blocks.lengths, Position(0, (0,) * len(mix.walks))

    def key(self, *parts: int) -> object | None:
        return None if self._seed is None else (self._seed, *parts)

    def shape(self, world_size: int) -> Shape:
        """Of every whole epoch."""
        if self.mix.quotas:
            rows, load = self._expected
            return Shape.of(self.batcher, world_size, rows, load, self.batcher.enough(load), self._row_bytes)
        if (shape := self.shape_for(self.histogram, world_size)).deferred:
            raise UsageError(
                f"{self.histogram.sum()} utterances, in at least {self.batcher.fewest(self.histogram)} batches, "
                f"cannot give {world_size} ranks the same number of steps. "
                "Use fewer ranks or larger batches or, for evaluation, `even_steps=False`."
            )
        return shape

    def shape_for(self, histogram: np.ndarray, world_size: int) -> Shape:
        """Of a leg that has rows of these lengths."""
        if not (rows := int(histogram.sum())):
            return Shape(world_size, 0, 1, True)
        load, fewest = int(histogram @ self.batcher.loads), self.batcher.fewest(histogram)
        shape = Shape.of(self.batcher, world_size, rows, load, fewest, self._row_bytes)
        if self._even_steps and shape.steps * world_size > rows:
            return shape._replace(steps=rows // world_size, deferred=rows % world_size)
        return shape

    def with_ends(self, position: Position, world_size: int) -> Position:
        if position.step or position.inherited or not self.mix.quotas:
            return position
        batches = self.shape(world_size).steps * world_size
        return replace(position, ends=self.mix.ends(position.starts, self.batcher, self._expected[1], batches))

    def pool(self, position: Position) -> Runs:
        """The rows of the epoch's first leg, in order."""
        if position.inherited:
            return position.inherited.unseen
        owed = Runs.of(self._lengths, np.array(position.owed, np.int64))
        return Runs.join(
            [owed, self.mix.pool(position.epoch, position.starts, position.ends, self.key(position.epoch))]
        )

    def start_of(self, epoch: int, position: Position, world_size: int) -> Position:
        """Later epochs go on from `position`, and earlier ones from the origin."""
        if not self.mix.quotas:
            return Position(epoch, position.ends or position.starts)
        if epoch < position.epoch:
            position = self.origin
        while position.epoch < epoch:
            position = self.with_ends(position, world_size).following()
        return position

    @cached_property
    def _expected(self) -> tuple[int, int]:
        """The rows and the load of an epoch with quotas."""
        loads = self.batcher.loads
        return max(1, self.mix.expected(loads.clip(max=1))), max(1, self.mix.expected(loads))

    @cached_property
    def _row_bytes(self) -> int:
        """On average, over an epoch."""
        quotas, walks = self.mix.quotas or [walk.duration for walk in self.mix.walks], self.mix.walks
        rows = [max(1, len(walk.rows) * quota // walk.duration) for walk, quota in zip(walks, quotas, strict=True)]
        return sum(count * walk.row_bytes for count, walk in zip(rows, walks, strict=True)) // sum(rows)
