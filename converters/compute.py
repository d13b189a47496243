"""Where a conversion's tasks run."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ..loaders.core.errors import StorageError, UsageError
from ..loaders.core.prepare import warm_up
from ..loaders.core.workers import Workers, start_workers, usable_cores

_SPARE = 4 * 10**9


class Compute(NamedTuple):
    workers: int | None
    executor: Executor | None
    scheduler: str | None
    progress: bool

    def reserve(self, shard_size: int) -> float:
        """The room to leave on this machine's disk: all of it, where the workers may not see that disk."""
        if self.executor is not None or self.scheduler is not None:
            return math.inf
        return _SPARE + (self.workers or usable_cores()) * shard_size

    @contextmanager
    def start(self) -> Iterator[Workers]:
        if self.scheduler is not None and self.executor is not None:
            raise UsageError("Give a scheduler or an executor, not both.")
        with ExitStack() as stack:
            executor = self.executor
            if self.scheduler is not None:
                executor = stack.enter_context(_dask_client(self.scheduler)).get_executor(pure=False)
            yield stack.enter_context(start_workers(self.workers, executor, self.progress, warm_up))


def _dask_client(scheduler: str) -> Any:
    try:
        from distributed import Client

        return Client(scheduler, set_as_default=False)
    except ImportError:
        raise StorageError("--scheduler needs Dask, which is not installed. Run: pip install distributed") from None
    except OSError, ValueError:
        raise StorageError(f"{scheduler}: no Dask scheduler answers. Start one, or check the address.") from None
