"""One writer at a time. Neither kind of lock has to be cleared by hand after a kill.

The lease is our own, since fsspec has no lock. It needs only to write, list and remove, which every store can do.
"""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from ..errors import DataError, MissingFileError, StorageError
from .base import Folder
from .faults import explained

LOCKS = "locks"
_GRACE = 2.0  # the workers of a killed run take a moment to follow it
_HEARTBEAT = 2.0
_SILENCE = 30.0


def lock(folder: Folder, subject: object) -> AbstractContextManager[Callable[[], None]]:
    """Yields a check that raises if the lock has been lost. Its files are under `folder/LOCKS`."""
    busy = DataError(f"{subject}: another conversion is writing here. Wait for it, or choose another OUT.")
    return (_flock if folder.is_local else _lease)(folder / LOCKS, busy)


@contextmanager
def _flock(folder: Folder, busy: DataError) -> Iterator[Callable[[], None]]:
    from filelock import FileLock, Timeout

    with explained(folder.url):
        os.makedirs(folder.url, exist_ok=True)
    held = FileLock(path := folder.locate("lock"), _GRACE, fallback_to_soft=False)
    try:
        held.acquire()
    except Timeout, FileNotFoundError:  # or the other has just ended, and tidied up
        raise busy from None
    except OSError as error:
        remedy = "Check that you may write there, and that the file system is mounted with locks."
        raise StorageError(f"{path}: cannot be locked ({error.strerror}). {remedy}") from None
    try:
        yield lambda: None
    finally:
        with suppress(OSError):
            os.unlink(path)
            os.rmdir(folder.url)
        held.release()


@contextmanager
def _lease(folder: Folder, busy: DataError) -> Iterator[Callable[[], None]]:
    """Each run announces itself, then looks for others. A run that has fallen silent is evicted.

    Of runs that start together and see each other, the one with the lowest name goes on, once the others have left.
    """
    name, held, released = secrets.token_hex(8), threading.Event(), threading.Event()

    def announce() -> None:
        run = {"machine": _machine(), "pid": os.getpid(), "time": time.time(), "waiting": not held.is_set()}
        folder.write(name, json.dumps(run).encode())

    def beat() -> None:
        with suppress(StorageError):
            while not released.wait(_HEARTBEAT) and folder.stat(name):
                announce()

    def check() -> None:
        if not folder.stat(name):
            raise busy

    announce()
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        for other in [entry.name for entry in folder.walk() if entry.name != name]:
            while rival := _next_heartbeat(folder, other):
                if other < name or not rival.get("waiting"):
                    raise busy
            folder.remove(other)
        held.set()
        yield check
    finally:
        released.set()
        heart.join()
        folder.remove(name)


def _next_heartbeat(folder: Folder, name: str) -> dict[str, Any] | None:
    """None if that run has ended."""
    with suppress(MissingFileError):
        first, deadline = _announcement(folder, name), time.monotonic() + _SILENCE
        while time.monotonic() < deadline:  # watching for a change needs no agreement between clocks
            if first.get("machine") == _machine() and not _exists(first["pid"]):
                time.sleep(_GRACE / 4)
                return None
            time.sleep(_HEARTBEAT / 4)
            if (latest := _announcement(folder, name)) and latest != first:
                return latest
    return None


def _announcement(folder: Folder, name: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(folder.read(name)))
    return {}


def _machine() -> str:
    """Process ids mean something only within one namespace of one host."""
    namespace = "/proc/self/ns/pid"
    return socket.gethostname() + (os.readlink(namespace) if os.path.exists(namespace) else "")


def _exists(pid: int) -> bool:
    try:
        return os.getpgid(pid) >= 0
    except ProcessLookupError:
        return False
