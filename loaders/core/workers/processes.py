"""Worker processes that are safe to start from any script or notebook, and that end with their parent.

Forking is unsafe while threads run, so they are forks of a server: a fresh interpreter that has only one thread.
Python's own fork server would run the user's script again in each, and could not find what a notebook defines.
"""

import io
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from multiprocessing import context, forkserver, popen_forkserver, reduction, spawn, util
from typing import Any

from .pickling import ByValue, by_name


class FreshContext(context.ForkServerContext):
    """Its server starts at once, and imports the modules of `preload` for all workers, now and later."""

    def __init__(self, *preload: str) -> None:
        self.Process = partial(_Process, preload)  # type: ignore[assignment,misc]
        _server(preload)


def end_with_parent() -> None:
    """Even if that has ended already."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


@contextmanager
def deaf_to_interrupts() -> Iterator[None]:
    """Processes that start meanwhile stay so, and Ctrl-C is ours alone to handle."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class _Popen(popen_forkserver.Popen):
    _fds: list[int]

    def _launch(self, process: _Process) -> None:
        """As Python's, but with another server, and without the script."""
        preparation = {key: value for key, value in spawn.get_preparation_data("worker").items() if "main" not in key}
        context.set_spawning_popen(self)
        try:
            reduction.dump(preparation | {"environment": _Environment()}, message := io.BytesIO())
            reduction.dump(process, message)
        finally:
            context.set_spawning_popen(None)
        self.sentinel, pipe = _server(process.preload).connect_to_new_process(self._fds)
        self.finalizer = util.Finalize(self, util.close_fds, (pipe, self.sentinel))  # type: ignore[attr-defined]
        with open(pipe, "wb", closefd=False) as file:  # it stays open, since the worker watches for its end
            file.write(message.getbuffer())
        self.pid = forkserver.read_signed(self.sentinel)


class _Process(context.ForkServerProcess):
    _Popen = staticmethod(_Popen)

    def __init__(self, preload: tuple[str, ...], *, target: Callable[..., object], args: tuple[Any, ...]) -> None:
        super().__init__(target=_work, args=(ByValue((target, args)),))
        self.preload = preload


class _Environment:
    """Unpickling it replaces the server's environment by ours, before a worker imports anything."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _set_environment, (dict(os.environ),)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def _server(preload: tuple[str, ...]) -> forkserver.ForkServer:
    (server := _server_of(os.getpid(), preload)).set_forkserver_preload(list(preload))
    with deaf_to_interrupts():
        server.ensure_running()
    return server


@cache
def _server_of(process: int, preload: tuple[str, ...]) -> forkserver.ForkServer:
    """A forked process cannot use its parent's."""
    return forkserver.ForkServer()


def _work(call: tuple[Callable[..., object], tuple[Any, ...]]) -> None:
    end_with_parent()
    reduction.ForkingPickler.reducer_override = by_name  # type: ignore[assignment,method-assign]
    call[0](*call[1])
