"""Running tasks: here, on a pool of processes, or on any executor. Every task is safe to repeat."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import DataError, StorageError, UsageError
from ..progress import show_progress

_CGROUP = Path("/sys/fs/cgroup")


class Task[T](NamedTuple):
    call: Callable[[], T]
    size: int  # bytes, for the progress bar
    fraction_done: Callable[[], float] | None = None  # for long tasks
    then: Callable[[T], None] | None = None  # gets the result, in the calling thread


class Deferred[T]:
    """A task's call, whose arguments are fetched only when it runs here or is sent to a worker."""

    def __init__(self, make: Callable[..., partial[T]], *arguments: object) -> None:
        self._make = partial(make, *arguments)

    def __call__(self) -> T:
        return self._make()()

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._make().__reduce__()


class Workers:
    def __init__(
        self, executor: Executor | None = None, count: int | None = 1, progress: bool = False, is_ours: bool = False
    ) -> None:
        """Without an executor, tasks run in the calling thread. `count` is None where only the executor knows it."""
        self.count = count
        self.progress = progress
        self.chores: list[Callable[[], object]] = []  # for the calling thread, when it first has to wait
        self._executor = executor
        self._is_ours = is_ours

    def run[T](self, title: str, tasks: Iterable[Task[T]]) -> list[T]:
        """With an executor, each task starts as soon as `tasks` yields it."""
        with self._submitted(tasks) as (known, futures):
            # Tasks that are done by now would distort the rate.
            sizes = [0 if futures and futures[number].done() else task.size for number, task in enumerate(known)]
            results: dict[int, T] = {}

            def bytes_done() -> float:
                return sum(
                    size * (1 if number in results else task.fraction_done() if task.fraction_done else 0)
                    for number, (task, size) in enumerate(zip(known, sizes, strict=True))
                )

            while self.chores and wait(futures, 0.1).not_done:
                self.chores.pop()()
            with show_progress(title, sum(sizes), bytes_done, self.progress and bool(known)):
                for number, result in _completed(futures) if futures else enumerate(task.call() for task in known):
                    results[number] = result
                    if then := known[number].then:
                        then(result)
        return [results[number] for number in range(len(known))]

    @contextmanager
    def _submitted[T](self, tasks: Iterable[Task[T]]) -> Iterator[tuple[list[Task[T]], list[Future[T]]]]:
        known: list[Task[T]] = []
        futures: list[Future[T]] = []
        try:
            for task in tasks:
                known.append(task)
                if self._executor:
                    futures.append(self._executor.submit(_call, task.call))
            yield known, futures
        except BaseException as error:
            if not self._is_ours:  # or leaving `start_workers` kills them
                under_way = [future for future in futures if not future.cancel()]
                if isinstance(error, DataError | UsageError):  # the caller may now remove the folder that they write to
                    wait(under_way)
            if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
                raise StorageError(
                    "A worker died, perhaps for lack of memory. Run again, with fewer workers if need be; "
                    "finished work is kept."
                ) from None
            if isinstance(error, TypeError) and isinstance(error.__cause__, StorageError):
                raise error.__cause__ from None  # Dask wraps what a deferred call raises while it is pickled
            raise


def _completed[T](futures: list[Future[T]]) -> Iterator[tuple[int, T]]:
    numbers = {future: number for number, future in enumerate(futures)}
    return ((numbers[future], future.result()) for future in as_completed(futures))


@contextmanager
def start_workers(
    count: int | None, executor: Executor | None = None, progress: bool = False, warm_up: Callable[[], object] = int
) -> Iterator[Workers]:
    """New processes call `warm_up` at once, so that they can import while the caller looks for their first tasks."""
    if count is not None and count < 1:
        raise UsageError(f"workers={count} is not valid: expected 1 or more.")
    if executor is not None:
        yield Workers(executor, count, progress)
    elif (count := count or usable_cores()) == 1 or multiprocessing.current_process().daemon:
        yield Workers(None, 1, progress)
    else:
        from .pool import Pool

        with Pool(count, warm_up) as pool:
            yield Workers(pool, count, progress, is_ours=True)


def usable_cores() -> int:
    """A container sees all of its host's cores, even where its quota is worth only a few."""
    cores = os.process_cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (_CGROUP / name).read_text().split())
            if quota > 0:
                return min(cores, -(-quota // period))
    return cores


def _call[T](call: Callable[[], T]) -> T:
    """Dask names a task after its function, and would print a partial's arguments, credentials included."""
    return call()
