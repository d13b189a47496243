"""Which rows each rank gets at each step: a pure function of their lengths, the settings and the position.

    walk       each component's rows, in reshuffled passes without end
    mix        an epoch: a stretch of each walk, interleaved into one pool
    batching   how many batches some rows need, and where to cut them
    deal       a pool's windows and batches, for each rank
    planner    the shape that all epochs share
    schedule   one rank's way on from a position

Saved states replay these, so a change to the rows of any batch needs a new state version. `Shape.of` is free to change.
"""

from .batching import Batcher, Limits
from .deal import Shape
from .mix import Mix
from .planner import Planner
from .position import Inherited, Leg, Position
from .runs import TICKS, Runs
from .schedule import Schedule
from .shuffle import random_bits
from .walk import BLOCK_BYTES, Walk
