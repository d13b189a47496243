"""States of version 1 name the rows that were seen only by replaying that version's planner. This is its copy.

Nothing here may change what it computes.
"""

from .replay import OldState, unseen_rows
