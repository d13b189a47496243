"""Background threads that cannot keep a process alive, as those of `concurrent.futures` do while a store is down."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from queue import SimpleQueue
from typing import Any


class Threads:
    """Runs tasks in the order given, until `stop` is set. Tasks that have not started by then are cancelled."""

    def __init__(self, count: int, name: str, stop: threading.Event) -> None:
        self._count, self._name, self._stop = count, f"speechshards-{name}", stop
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[..., Any], tuple[Any, ...]] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def submit[T](self, action: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        if self._stop.is_set():
            future.cancel()
            return future
        self._tasks.put((future, action, arguments))
        if len(self._threads) < self._count:
            self._threads.append(threading.Thread(target=self._work, name=self._name, daemon=True))
            self._threads[-1].start()
        return future

    def close(self) -> None:
        self._stop.set()
        for _ in self._threads:
            self._tasks.put(None)
        if threading.current_thread() not in self._threads:
            for thread in self._threads:
                thread.join(1)  # ample, unless a file system is stuck in a call that cannot be interrupted

    def _work(self) -> None:
        while task := self._tasks.get():
            self._run(*task)
            del task  # or its audio would stay in memory while this thread waits

    def _run[T](self, future: Future[T], action: Callable[..., T], arguments: tuple[Any, ...]) -> None:
        if self._stop.is_set():
            future.cancel()
            return
        try:
            future.set_result(action(*arguments))
        except BaseException as error:
            future.set_exception(error)


def side_by_side[T, U](action: Callable[[T], U], items: Iterable[T], count: int) -> Iterator[U]:
    """`map`, on `count` threads."""
    with closing(Threads(count, "index", threading.Event())) as threads:
        pending = deque(threads.submit(action, item) for item in items)
        while pending:
            yield pending.popleft().result()
