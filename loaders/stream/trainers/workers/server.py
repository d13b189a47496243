"""Workers that are forks of one fresh interpreter, so torch is imported once and not by each worker in each epoch.

It is Python's fork server, except that the user's script is never run again: what that defines is sent by value.
"""

import io
import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import cache
from multiprocessing import context, forkserver, popen_forkserver, reduction, spawn, util
from typing import Any

from ....core.workers.pickling import ByValue
from ....core.workers.processes import _by_name


class _Popen(popen_forkserver.Popen):
    _fds: list[int]

    def _launch(self, process: object) -> None:
        preparation = spawn.get_preparation_data("worker")
        context.set_spawning_popen(self)
        try:
            reduction.dump({k: v for k, v in preparation.items() if "main" not in k}, message := io.BytesIO())
            reduction.dump(process, message)
        finally:
            context.set_spawning_popen(None)
        self.sentinel, pipe = _server(os.getpid()).connect_to_new_process(self._fds)
        self.finalizer = util.Finalize(self, util.close_fds, (pipe, self.sentinel))  # its end tells the worker of ours
        with open(pipe, "wb", closefd=False) as file:
            file.write(message.getbuffer())
        self.pid = forkserver.read_signed(self.sentinel)


class _Process(context.ForkServerProcess):
    _Popen = staticmethod(_Popen)  # type: ignore[assignment]

    def __init__(self, *, target: Callable[..., object], args: tuple[Any, ...]) -> None:
        super().__init__(target=_work, args=(dict(os.environ), ByValue((target, args))))


class ServerContext(context.ForkServerContext):
    """The server starts at once, and imports while the caller builds its model."""

    Process = _Process

    def __init__(self) -> None:
        _server(os.getpid()).ensure_running()


@cache
def _server(owner: int) -> forkserver.ForkServer:
    """A forked process cannot use its parent's."""
    server = forkserver.ForkServer()
    server.set_forkserver_preload([f"{__package__}.preload"])
    return server


def _work(environment: dict[str, str], call: tuple[Callable[..., object], tuple[Any, ...]]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment)
    reduction.ForkingPickler.reducer_override = _by_name  # type: ignore[assignment,method-assign]
    call[0](*call[1])


def _end_with_parent() -> None:
    """PyTorch would watch the server, which stays for as long as a worker does."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
