"""What all of a stream's epochs share: their shape, and where each starts and ends."""

from dataclasses import replace

import numpy as np

from ...core.errors import UsageError
from .batching import Batcher, Limits
from .mix import Mix
from .position import Former, Position
from .runs import Runs
from .shape import Shape, choose_shape


class Planner:
    def __init__(self, mix: Mix, histogram: np.ndarray, limits: Limits, seed: int | None, even_steps: bool) -> None:
        """`histogram` counts the rows of each length. Without a `seed`, nothing is shuffled."""
        self.histogram, self.batcher = histogram, Batcher(limits, histogram)
        self.origin = Position(0, (0,) * len(mix.walks))
        self._mix, self._seed, self._even_steps = mix, seed, even_steps
        sizes = [len(walk.rows) * walk.row_bytes for walk in mix.walks]
        self._row_bytes = max(1, mix.average(sizes) // mix.average([len(walk.rows) for walk in mix.walks]))
        if mix.quotas:
            measures = self.batcher.ones, self.batcher.loads
            totals = [[ruler.total for ruler in walk.blocks.rulers(*measures)] for walk in mix.walks]
            self._rows, self._load = map(mix.average, zip(*totals, strict=True))

    def on(self, former: Former) -> Planner:
        return Planner(former.mix, former.histogram, self.batcher.limits, self._seed, self._even_steps)

    def key(self, *parts: int) -> object | None:
        return None if self._seed is None else (self._seed, *parts)

    def shape(self, world_size: int) -> Shape:
        """Of every whole epoch."""
        if self._mix.quotas:
            needed = self.batcher.enough(self._load)
            return choose_shape(self.batcher, world_size, self._rows, self._load, needed, self._row_bytes)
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
            return Shape(world_size, steps=0, rounds=1, is_sorted=True)
        load, fewest = int(histogram @ self.batcher.loads), self.batcher.fewest(histogram)
        shape = choose_shape(self.batcher, world_size, rows, load, fewest, self._row_bytes)
        if self._even_steps and shape.steps * world_size > rows:
            return shape._replace(steps=rows // world_size, deferred=rows % world_size)
        return shape

    def with_ends(self, position: Position, world_size: int) -> Position:
        """An epoch that has begun keeps its own."""
        if position.legs or position.inherited or not self._mix.quotas:
            return position
        batches = self.shape(world_size).steps * world_size
        return replace(position, ends=self._mix.ends(position.starts, self.batcher, self._load, batches))

    def pool(self, position: Position) -> Runs:
        """The rows of the epoch's first leg, in order."""
        if position.inherited:
            return position.inherited.unseen
        pool = self._mix.pool(position.epoch, position.starts, position.ends, self.key(position.epoch))
        return Runs.join([Runs.of(pool.lengths, np.array(position.owed)), pool]) if position.owed else pool

    def start_of(self, epoch: int, position: Position, world_size: int) -> Position:
        """Later epochs go on from `position`, and earlier ones from the origin."""
        if not self._mix.quotas:
            return Position(epoch, position.following().starts)
        if epoch < position.epoch:
            position = self.origin
        while position.epoch < epoch:
            position = self.with_ends(position, world_size).following()
        return position
