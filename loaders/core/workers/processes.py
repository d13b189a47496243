"""Worker processes that are safe to start from any script or notebook.

Forking is unsafe while threads run. Python's other start methods run the user's script again in each worker, and
cannot find what a notebook defines. loky starts a fresh interpreter, which gets such functions and classes by value.
"""

import os
import pkgutil
import signal
from collections.abc import Callable
from multiprocessing.context import SpawnContext
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

from loky.backend.process import LokyProcess

from .orphans import end_with
from .pickling import ByValue


class _Process(LokyProcess):
    def __init__(self, *, target: Callable[..., object], args: tuple[Any, ...]) -> None:
        super().__init__(target=_work, args=(os.getpid(), ByValue((target, args))))

    def kill(self) -> None:
        """loky has only `terminate`, which a stopped process would not heed."""
        if self.is_alive():
            os.kill(self.pid, signal.SIGKILL)


class FreshContext(SpawnContext):
    """Its queues are the standard ones, through which PyTorch shares tensors without a copy."""

    Process = _Process


def _work(parent: int, call: tuple[Callable[..., object], tuple[Any, ...]]) -> None:
    end_with(parent)
    ForkingPickler.reducer_override = _by_name  # type: ignore[assignment,method-assign]
    call[0](*call[1])


def _by_name(_: ForkingPickler, value: object) -> Any:
    """What came from the parent's script has no name in the worker, but still has one where it is sent back."""
    if isinstance(value, type | FunctionType) and value.__module__ == "__main__":
        return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
    return NotImplemented
