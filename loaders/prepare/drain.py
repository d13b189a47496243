"""Running the tasks that take audio out of the spool, which shrinks as they finish."""

from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from .spool import ShortReelError, Spool
from .workers import Task, Workers

T = TypeVar("T")

_MOST_TRIMS = 32


class Withdrawal(NamedTuple, Generic[T]):
    call: Callable[[], T]
    pieces: list[pa.ChunkedArray]  # those that it reads


def drain(title: str, withdrawals: list[Withdrawal[T]], spool: Spool, workers: Workers, is_last: bool) -> list[T]:
    """`is_last` says that nothing else will need the spool. ShortReelError is raised only once all tasks have ended."""
    waiting, tasks_per_trim = dict(enumerate(withdrawals)), len(withdrawals) // _MOST_TRIMS + 1

    def finish(number: int, result: T | ShortReelError) -> None:
        if not isinstance(result, ShortReelError):
            del waiting[number]
            if is_last and spool.folder.is_local and len(waiting) % tasks_per_trim == 0:
                spool.trim([pieces for each in waiting.values() for pieces in each.pieces])

    tasks = [
        Task(partial(_attempt, call), sum(map(_size, pieces)), then=partial(finish, number))
        for number, (call, pieces) in enumerate(withdrawals)
    ]
    results = []
    for result in workers.run(title, tasks):
        if isinstance(result, ShortReelError):
            raise result
        results.append(result)
    return results


def _attempt(call: Callable[[], T]) -> T | ShortReelError:
    try:
        return call()
    except ShortReelError as error:
        return error


def _size(pieces: pa.ChunkedArray) -> int:
    return pc.sum(pc.struct_field(pieces, "size")).as_py()
