"""A pool whose workers never outlive it or their parent, and whose end cannot be held up by a dead one."""

import multiprocessing
import pickle
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .pickling import ByValue
from .processes import FreshContext, deaf_to_interrupts, end_with_parent

_LARGEST_MESSAGE = 15_000  # Python sends more than 16 kB in several writes


class Pool(ProcessPoolExecutor):
    def __init__(self, count: int, warm_up: Callable[[], object]) -> None:
        # With one thread, as on the command line, forking is safe and spares each worker its imports.
        has_one_thread = len(list(Path("/proc/self/task").glob("*"))) == 1
        context = multiprocessing.get_context("fork") if has_one_thread else FreshContext()
        super().__init__(count, context, end_with_parent if has_one_thread else None)
        others = set(multiprocessing.active_children())
        with deaf_to_interrupts():
            for _ in range(count):  # all start now
                self.submit(warm_up)
        self._children = set(multiprocessing.active_children()) - others

    def submit[T](self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        return super().submit(_Result, _Call(partial(function, *arguments, **options)))  # type: ignore[arg-type]

    def __exit__(self, *_: object) -> None:
        """Asking them to stop would hang if one had died with the queue's lock."""
        self.kill_workers()
        for child in self._children:  # none may write after its caller has given up the folder
            wait([child.sentinel], 5)


class _Call(ByValue):
    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return super().__reduce__()
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"The source cannot be sent to a worker process ({error}). Keep locks and open files out of it, "
                "or use workers=1."
            ) from None


class _Result:
    """Arrives as its value. A large one goes by file, since a worker that died halfway would hang the pipe's reader."""

    def __init__(self, call: Callable[[], object]) -> None:
        self._value = call()

    def __reduce__(self) -> tuple[Any, ...]:
        if len(data := bytes(ForkingPickler.dumps(self._value))) < _LARGEST_MESSAGE:
            return pickle.loads, (data,)
        with tempfile.NamedTemporaryFile(prefix="speechshards-", delete=False) as file:
            file.write(data)
        return _collect, (Path(file.name),)


def _collect(path: Path) -> Any:
    data = path.read_bytes()
    path.unlink()
    return pickle.loads(data)
