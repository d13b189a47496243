"""One component's rows, pass after pass, in blocks that one request can fetch. A place on the way is a time."""

import numpy as np

from .runs import LONGEST_RUN, Ruler, Runs
from .shuffle import stratified

BLOCK_BYTES = 4 << 20
_FEWEST_BLOCKS = 16


class Walk:
    def __init__(
        self, lengths: np.ndarray, rows: range, row_bytes: int, key: object | None, block_rows: int = 0
    ) -> None:
        """`rows` are the component's, of `row_bytes` on average. Without a `key`, each pass is in stored order."""
        self.rows, self.row_bytes, self._key = rows, row_bytes, key
        self.shortest_run = 32 if len(rows) >> 20 else max(1, min(16, len(rows) >> 10))  # each run takes memory
        fitting = _fitting_rows(len(rows), row_bytes) // (4 if _is_by_length(lengths[rows.start : rows.stop]) else 1)
        self.block_rows = block_rows or max(self.shortest_run, fitting)
        starts = np.arange(rows.start, rows.stop, self.block_rows, dtype=np.int32)
        blocks = Runs(lengths, starts, np.minimum(rows.stop - starts, self.block_rows).astype(np.int16))
        self._time = np.arange(int(lengths[rows.start : rows.stop].max()) + 1)
        times = np.diff(blocks.rulers(self._time)[0].edges)
        # By time, so that a window gets both short and long rows even if each shard holds only one kind.
        order = np.arange(len(times)) if key is None else np.argsort(times, kind="stable")
        order = order[times[order] > 0]
        self.blocks, self._times = blocks[order], times[order]
        self.duration = int(times.sum())  # of one pass

    def once(self, epoch: int) -> Runs:
        """Every row, for an epoch without quotas. It is no part of the passes, which keep their place meanwhile."""
        return self.blocks[self._order("epoch", epoch)]

    def between(self, start: int, end: int) -> Runs:
        """The rows that end after `start`, and no later than `end`."""
        parts = [self.blocks[:0]]
        for number in range(start // self.duration, -(-end // self.duration)):
            passed = number * self.duration
            parts.append(self._pass(number).between(max(0, start - passed), end - passed))
        return Runs.join(parts)

    def row_start(self, time: int) -> int:
        """When the row that is under way at `time` began."""
        number, into = divmod(time, self.duration)
        if not into:
            return time
        ruler = self._pass(number)
        return time - into + ruler.distance(ruler.mark(into))

    def _pass(self, number: int) -> Ruler:
        order = self._order("pass", number)
        return Ruler(self.blocks[order], self._time, np.cumulative_sum(self._times[order], include_initial=True))

    def _order(self, *occasion: object) -> slice | np.ndarray:
        return slice(None) if self._key is None else stratified(len(self.blocks), self._key, *occasion)


def _fitting_rows(rows: int, row_bytes: int) -> int:
    """For a block. It is rounded to a power of two, which a small change in the bytes leaves as it is."""
    fitting = max(1, 3 * BLOCK_BYTES // 2 // row_bytes)
    return min(1 << (fitting.bit_length() - 1), LONGEST_RUN, rows // _FEWEST_BLOCKS)


def _is_by_length(lengths: np.ndarray) -> bool:
    """Whether neighbours are alike, as in sorted tars. The ranks' windows then need more blocks to match."""
    some, following = (lengths[first :: len(lengths) // 1024 + 2].astype(np.int64) for first in (0, 1))
    near, far = np.abs(some[: len(following)] - following), np.abs(some - np.roll(some, len(some) // 3))
    return bool(4 * near.sum() < far.sum())
