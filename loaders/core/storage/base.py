"""A folder of named files. It pickles, and opens its own connections in each process."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO, NamedTuple

from .retries import Fetchable

_CHUNK_SIZE = 16 << 20


class Entry(NamedTuple):
    name: str
    size: int
    stamp: str  # changes whenever the content does


class Folder(Fetchable, ABC):
    """Names are relative and use `/`. Every failure is a `StorageError`."""

    url: str
    is_local: bool

    @abstractmethod
    def locate(self, name: str) -> str:
        """The absolute path or URL of a file, without credentials."""

    @abstractmethod
    def __truediv__(self, name: str) -> Folder:
        """`..` gives the parent, and a disk, a bucket or a host is its own."""

    @abstractmethod
    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        """Fewer than `size` bytes come back only where the file ends."""

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def create(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """A seekable local file that becomes `name` if the block ends without an error."""

    @abstractmethod
    def stat(self, name: str) -> Entry | None:
        """None unless `name` is a file."""

    @abstractmethod
    def walk(self) -> Iterator[Entry]:
        """Every file at any depth, in no particular order. A folder that does not exist has none."""

    @abstractmethod
    def move(self, name: str, new_name: str) -> None: ...

    @abstractmethod
    def remove(self, *names: str) -> None:
        """Missing files are no error. Folders left empty go too."""

    @abstractmethod
    def destroy(self) -> None:
        """Remove this folder with all that it holds."""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    def as_file(self) -> tuple[Folder, str]:
        """The folder and the name of the file at this path. `stat` tells whether there is one."""
        parent = self / ".."
        return parent, self.name if parent.url != self.url else ""

    def chunks(self, name: str, size: int) -> Iterator[bytes]:
        """From front to back, for a file of this size that may be too large for memory."""
        return (self.read(name, start, _CHUNK_SIZE) for start in range(0, size, _CHUNK_SIZE))

    def check_writable(self) -> None:
        """Raise a `UsageError`, without sending a request, for a place that we never write to."""

    def forget_fetched(self) -> bool:
        return not self.is_local

    def pinned(self, name: str) -> Folder:
        """Where the store keeps versions, this folder at the one that now serves `name`, whatever is pushed later."""
        return self

    def __repr__(self) -> str:
        return self.locate("")
