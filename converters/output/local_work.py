"""Where work for a bucket waits on this machine. It outlasts a kill, and only its user can read it."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...loaders.core.digest import digest
from ...loaders.core.errors import SpeechShardsError
from ...loaders.core.storage import Folder, lock, open_folder

_VARIABLE, _NONE = "SPEECHSHARDS_SCRATCH", "none"
_DEFAULT = "/var/tmp"  # /tmp is often in memory, and a home on the network and under a quota
_KEPT_SECONDS = 7 * 24 * 3600


def is_disk_allowed() -> bool:
    return os.environ.get(_VARIABLE) != _NONE


@contextmanager
def local_work(out: Folder) -> Iterator[Folder | None]:
    """None where OUT is local itself, or where no private folder can be had."""
    setting = os.environ.get(_VARIABLE) if is_disk_allowed() else None
    root, work = Path(setting or _DEFAULT, f"speechshards-{os.getuid()}").expanduser(), None
    with ExitStack() as stack:
        with suppress(OSError, SpeechShardsError):
            if not out.is_local:
                root.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(root):
                _remove_abandoned(root)
                if not out.is_local:
                    stack.callback(_remove_if_empty, home := root / digest(str(out)))
                    stack.enter_context(lock(open_folder(home), out))  # two stores can have a bucket of one name
                    work = open_folder(home / "work")
        yield work


def _is_private(folder: Path) -> bool:
    """Anybody may have made it, or a link of its name."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def _remove_abandoned(root: Path) -> None:
    for home in root.iterdir():
        with suppress(OSError, SpeechShardsError):
            if time.time() - max(each.stat().st_mtime for each in home.glob("**/")) > _KEPT_SECONDS:
                with lock(open_folder(home), home):
                    shutil.rmtree(home)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
