"""A folder on a mounted disk."""

import errno
import os
import secrets
import shutil
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from .base import Entry, Folder
from .faults import explain, explained

DRAFT = ".draft"  # ends the name of a file that is still being written


class LocalFolder(Folder):
    is_local = True

    def __init__(self, path: str) -> None:
        self.url, self._prefix = path, os.path.join(path, "")

    def locate(self, name: str) -> str:
        return (name if name[0] == "/" else self._prefix + name) if name else self.url

    def __truediv__(self, name: str) -> LocalFolder:
        return LocalFolder(os.path.normpath(self.locate(name)))

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            descriptor = os.open(self.locate(name), os.O_RDONLY)
            try:
                return _read(descriptor, start, os.fstat(descriptor).st_size - start if size is None else size)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise explain(error, self.locate(name)) from None

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file:
            file.write(data)

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        path = self.locate(name)
        draft = f"{path}.{secrets.token_hex(4)}{DRAFT}"
        with explained(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                with open(draft, "w+b") as file:
                    yield file
                os.replace(draft, path)
            except BaseException:
                with suppress(OSError):
                    os.unlink(draft)
                raise

    def stat(self, name: str, follow_links: bool = True) -> Entry | None:
        try:
            status = os.stat(self.locate(name), follow_symlinks=follow_links)
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise explain(error, self.locate(name)) from None
        return _entry(name, status) if stat.S_ISREG(status.st_mode) else None

    def walk(self) -> Iterator[Entry]:
        pending: list[tuple[str, tuple[tuple[int, int], ...]]] = [("", ())] if os.path.isdir(self.url) else []
        while pending:
            prefix, above = pending.pop()
            with explained(self.locate(prefix)):
                status = os.stat(self.locate(prefix))
                if (identity := (status.st_dev, status.st_ino)) in above:  # links can form loops
                    continue
                with os.scandir(self.locate(prefix)) as children:
                    for child in children:
                        try:
                            if not child.is_dir():
                                yield _entry(prefix + child.name, child.stat())
                            elif child.name != "lost+found":
                                pending.append((f"{prefix}{child.name}/", (*above, identity)))
                        except OSError:  # a broken link: whoever needs it hears of that when reading
                            yield Entry(prefix + child.name, 0, "")

    def move(self, name: str, new_name: str) -> None:
        old, new = self.locate(name), self.locate(new_name)
        with explained(new):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            try:
                os.replace(old, new)
            except OSError as error:
                if error.errno != errno.EXDEV:  # a subfolder can be a link to another disk
                    raise
                if os.path.isdir(old):  # `shutil.move` would put it inside what a killed run has copied
                    shutil.copytree(old, new, dirs_exist_ok=True)
                    shutil.rmtree(old)
                else:
                    shutil.move(old, new)

    def remove(self, *names: str) -> None:
        for name in names:
            with explained(self.locate(name)), suppress(FileNotFoundError):
                os.unlink(self.locate(name))
        for parent in sorted({os.path.dirname(name) for name in names}, reverse=True):
            with suppress(OSError):
                while parent:
                    os.rmdir(self.locate(parent))
                    parent = os.path.dirname(parent)

    def destroy(self) -> None:
        with explained(self.url), suppress(FileNotFoundError):
            shutil.rmtree(self.url)


class OpenFile:
    """For many reads, by any thread. It stays open for as long as it is referred to."""

    def __init__(self, path: str) -> None:
        with explained(path):
            self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def read(self, start: int, size: int) -> bytes:
        try:
            return _read(self._descriptor, start, size)
        except OSError as error:
            raise explain(error, self._path) from None


def remove_drafts(folder: Folder) -> None:
    """Those of a killed run."""
    folder.remove(*(entry.name for entry in folder.walk() if entry.name.endswith(DRAFT)))


def _read(descriptor: int, start: int, size: int) -> bytes:
    data = os.pread(descriptor, size, start)
    while len(data) < size and (more := os.pread(descriptor, size - len(data), start + len(data))):
        data += more
    return data


def _entry(name: str, status: os.stat_result) -> Entry:
    # The change time gives away edits that keep the size and restore the modification time.
    return Entry(name, status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
