"""Which rows each rank gets at each step: a pure function of their lengths, the settings and the position.

    runs       long sequences of rows in little memory, and a ruler to cut them with
    walk       each component's rows, in reshuffled passes without end
    mix        an epoch: a stretch of each walk, interleaved into one pool
    batching   how many batches some rows need, and where to cut them
    shape      how many steps a pool gets, whatever its order
    deal       a pool's windows and batches, for each rank
    planner    what all epochs share, and where each starts and ends
    schedule   one rank's way on from a position

All of it is in whole numbers, which every machine computes alike. Saved states replay it, so a change to the rows of
any batch needs a new state version. Only `shape` is free to change, since states record what it chose.
"""

from .batching import Limits
from .mix import Mix
from .planner import Planner
from .position import Former, Inherited, Leg, Position
from .runs import TICKS, Runs, count_lengths
from .schedule import Schedule
from .shape import Shape
from .shuffle import random_bits
from .walk import BLOCK_BYTES, Walk
