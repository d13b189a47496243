"""How many steps some rows get. It goes by their load alone, so every order of them has the same `len`."""

from itertools import pairwise
from typing import NamedTuple

from .batching import Batcher

WINDOW_BYTES = 112 << 20
_WINDOW_ROWS = 1 << 14
_SMALL_SHARE = 16 << 20  # bytes for each rank, which may as well be fetched a row at a time
SMALL_POOL = 1 << 18  # rows, which every rank can afford to sort


class Shape(NamedTuple):
    world_size: int
    steps: int
    rounds: int  # a round is one window for each rank
    is_sorted: bool  # as a whole, and not window by window
    deferred: int = 0  # rows that cannot give the ranks equal steps

    def round_steps(self) -> list[range]:
        return [range(a, b) for a, b in pairwise(self.steps * n // self.rounds for n in range(self.rounds + 1))]


def choose_shape(batcher: Batcher, world_size: int, rows: int, load: int, needed: int, row_bytes: int) -> Shape:
    """For `rows` of this `load`, which fit in `needed` batches. The steps may be more than the rows can fill."""
    share, full, slack = -(-load // world_size), batcher.full, batcher.slack
    usual = min(_WINDOW_ROWS, max(1, WINDOW_BYTES // row_bytes)) * load // rows
    # A window with fewer batches would pad much, and differ much from other ranks'.
    ample = max(32 * full if batcher.limits.batch_size else 8 * full, 13 * slack)
    window = max(usual, min(ample, 4 * usual), 2 * full)
    rounds = -(-share // window) if share > 2 * window else 1  # two are held at once, and one pads less
    steps = -(-(share + rounds * slack) // full)
    if share < 11 * slack:  # a few more batches pad less
        steps += steps // 8

    has_little = rows * row_bytes <= world_size * _SMALL_SHARE or share < max(10 * full, 5 * slack)
    if (has_little and rows <= SMALL_POOL) or world_size == rounds == 1 or steps * world_size > rows:
        roomy = min(needed + needed // 4, batcher.enough(load), rows)  # likewise
        return Shape(world_size, max(-(-needed // world_size), roomy // world_size), rounds, is_sorted=True)
    return Shape(world_size, steps, rounds, is_sorted=False)
