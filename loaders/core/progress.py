"""Progress on standard error, with a rate and the time left."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LOG_INTERVAL = 15.0


@contextmanager
def show_progress(title: str, total: int, bytes_done: Callable[[], float], enabled: bool = True) -> Iterator[None]:
    """Polls `bytes_done`. A terminal gets a live bar; a log gets a line now and then."""
    finished = threading.Event()
    watch = _draw_bar if sys.stderr.isatty() else _log_lines
    watcher = threading.Thread(target=watch, args=(title, total, bytes_done, finished), daemon=True)
    if enabled:
        watcher.start()
    try:
        yield
    finally:
        finished.set()
        if enabled:
            watcher.join()


def _draw_bar(title: str, total: int, bytes_done: Callable[[], float], finished: threading.Event) -> None:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task(title, total=total)
        while not finished.wait(0.25):
            bar.update(task, completed=bytes_done(), refresh=True)


def _log_lines(title: str, total: int, bytes_done: Callable[[], float], finished: threading.Event) -> None:
    started, pause = time.monotonic(), 2.0
    while not finished.wait(pause):
        if done := bytes_done():
            rate, pause = done / (time.monotonic() - started), _LOG_INTERVAL
            left = timedelta(seconds=round(max(0, total - done) / rate))
            print(f"{title}: {done / max(1, total):.0%}, {rate / 1e6:.1f} MB/s, {left} left", file=sys.stderr)
