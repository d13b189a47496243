"""Running the tasks that take audio out of the spool, which shrinks as they finish."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from ..workers import Task, Workers
from .spool import Spool, TrimmedError, spooled

_MOST_TRIMS = 32


class SpoolTask[T]:
    def __init__(self, call: Callable[[], T], rows: pa.Table) -> None:
        """It reads the audio of these rows."""
        self.call, sizes = call, spooled(rows, "size")
        self.size = int(sizes.sum())
        self.reach = _furthest(spooled(rows, "file").ravel(), (spooled(rows, "start") + sizes).ravel())


def drain[T](title: str, tasks: list[SpoolTask[T]], spool: Spool, workers: Workers, is_last: bool) -> list[T]:
    """`is_last` says that nothing else will need the spool. TrimmedError is raised only once all tasks have ended."""
    waiting, tasks_per_trim = dict(enumerate(tasks)), len(tasks) // _MOST_TRIMS + 1

    def finish(number: int, result: T | TrimmedError) -> None:
        if not isinstance(result, TrimmedError):
            del waiting[number]
            if is_last and spool.folder.is_local and len(waiting) % tasks_per_trim == 0:
                reaches = zip(*(task.reach for task in waiting.values()), strict=True)
                spool.trim(dict(zip(*_furthest(*map(np.concatenate, reaches)), strict=True)) if waiting else {})

    attempts = (Task(partial(_attempt, t.call), t.size, then=partial(finish, n)) for n, t in enumerate(tasks))
    results = workers.run(title, attempts)
    if failure := next((result for result in results if isinstance(result, TrimmedError)), None):
        raise failure
    return results


def _furthest(files: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each file once, with the largest of its ends."""
    distinct, places = np.unique(files, return_inverse=True)
    np.maximum.at(furthest := np.zeros(len(distinct), np.int64), places, ends)
    return distinct, furthest


def _attempt[T](call: Callable[[], T]) -> T | TrimmedError:
    try:
        return call()
    except TrimmedError as error:
        return error
