"""Running tasks on threads, processes or a cluster."""

from .ahead import in_groups, map_ahead
from .workers import Deferred, Task, Workers, start_workers, usable_cores
