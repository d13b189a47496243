"""A folder on a local disk that overflows into a bucket."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, cast

from ..errors import MissingFileError, StorageError
from .base import Entry, Folder
from .faults import explained
from .streams import temporary_file

if TYPE_CHECKING:
    from .remote import RemoteFolder


@dataclass(eq=False, repr=False)
class OverflowFolder(Folder):
    """A file goes to the disk if that leaves `reserve` bytes free. Should both have it, the disk's copy counts."""

    disk: Folder
    bucket: Folder
    reserve: float
    is_local = False

    def __post_init__(self) -> None:
        self.url = self.bucket.url

    def locate(self, name: str) -> str:
        return self.bucket.locate(name)

    def __truediv__(self, name: str) -> Folder:
        return OverflowFolder(self.disk / name, self.bucket / name, self.reserve)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            return self.disk.read(name, start, size)
        except MissingFileError:
            return self.bucket.read(name, start, size)

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file:
            file.write(data)

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """Its place is chosen once it is whole, so a disk that fills up costs nothing."""
        with temporary_file() as file:
            yield file
            file.flush()
            with suppress(StorageError):  # a quota does not show as a lack of room
                if self._has_room(file.seek(0, os.SEEK_END)):
                    file.seek(0)
                    with self.disk.create(name) as copy:
                        return shutil.copyfileobj(file, copy)
            self._upload(name, file)

    def stat(self, name: str) -> Entry | None:
        return self.disk.stat(name) or self.bucket.stat(name)

    def walk(self) -> Iterator[Entry]:
        return iter({entry.name: entry for side in (self.bucket, self.disk) for entry in side.walk()}.values())

    def move(self, name: str, new_name: str) -> None:
        self.remove(new_name)
        (self.disk if self.disk.stat(name) else self.bucket).move(name, new_name)

    def remove(self, *names: str) -> None:
        self.bucket.remove(*names)
        self.disk.remove(*names)

    def destroy(self) -> None:
        self.bucket.destroy()
        self.disk.destroy()

    def make_room(self) -> None:
        """Send files to the bucket until the reserve is free again."""
        for name, _, _ in list(self.disk.walk()):
            if self._has_room(0):
                return
            with explained(path := self.disk.locate(name)), open(path, "rb") as file:
                self._upload(name, file)

    def _upload(self, name: str, file: IO[bytes]) -> None:
        """Without another temporary copy, for which there may be no room."""
        cast("RemoteFolder", self.bucket).upload(name, file)
        self.disk.remove(name)

    def _has_room(self, size: int) -> bool:
        with suppress(OSError):
            os.makedirs(self.disk.url, exist_ok=True)
            return shutil.disk_usage(self.disk.url).free - size >= self.reserve
        return False
