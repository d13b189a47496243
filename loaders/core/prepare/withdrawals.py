"""Running the tasks that take audio out of the spool, which shrinks as they finish."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ..workers import Task, Workers
from .spool import Reach, ShortReelError, Spool

_MOST_TRIMS = 32


class Withdrawal[T]:
    def __init__(self, call: Callable[[], T], pieces: pa.Table) -> None:
        """`pieces` has the columns of those that it reads."""
        joined = pa.chunked_array([chunk for column in pieces.columns for chunk in column.chunks])
        self.call = call
        self.reach = Reach.of(joined)
        self.size: int = pc.sum(pc.struct_field(joined, "size")).as_py()


def drain[T](title: str, withdrawals: list[Withdrawal[T]], spool: Spool, workers: Workers, is_last: bool) -> list[T]:
    """`is_last` says that nothing else will need the spool. ShortReelError is raised only once all tasks have ended."""
    waiting, tasks_per_trim = dict(enumerate(withdrawals)), len(withdrawals) // _MOST_TRIMS + 1

    def finish(number: int, result: T | ShortReelError) -> None:
        if not isinstance(result, ShortReelError):
            del waiting[number]
            if is_last and spool.folder.is_local and len(waiting) % tasks_per_trim == 0:
                spool.trim(each.reach for each in waiting.values())

    tasks = [
        Task(partial(_attempt, each.call), each.size, then=partial(finish, number))
        for number, each in enumerate(withdrawals)
    ]
    results = []
    for result in workers.run(title, tasks):
        if isinstance(result, ShortReelError):
            raise result
        results.append(result)
    return results


def _attempt[T](call: Callable[[], T]) -> T | ShortReelError:
    try:
        return call()
    except ShortReelError as error:
        return error
