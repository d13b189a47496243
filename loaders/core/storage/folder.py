"""A folder of named files. It pickles, and opens its own connections in each process."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import IO, Any, NamedTuple

from ..errors import DamageError

type Location = str | os.PathLike[str]

HUB_DATASET = r"hf://datasets/([^/@]+/[^/@?]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(.*)"
PROTOCOLS = ("http", "https", "s3", "s3a", "gs", "gcs", "hf", "az", "abfs")  # that the data itself may send us to
REFETCHES = 2
_CHUNK_SIZE = 16 << 20


class Entry(NamedTuple):
    name: str
    size: int
    stamp: str  # changes whenever the content does


class Folder(ABC):
    """Names are relative and use `/`. Every failure is a `StorageError`."""

    url: str
    is_local: bool

    @abstractmethod
    def locate(self, name: str) -> str:
        """The absolute path or URL of a file, without credentials."""

    @abstractmethod
    def __truediv__(self, name: str) -> Folder: ...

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

    def chunks(self, name: str, size: int) -> Iterator[bytes]:
        """From front to back, for a file of this size that may be too large for memory."""
        return (self.read(name, start, _CHUNK_SIZE) for start in range(0, size, _CHUNK_SIZE))

    def check_writable(self) -> None:  # noqa: B027
        """Raise a `UsageError`, without sending a request, for a place that we never write to."""

    def refetching[T](self, read: Callable[[], T]) -> T:
        """Call `read`. Remote bytes can be spoilt on their way, so damage counts only once it has come back."""
        for _ in range(0 if self.is_local else REFETCHES):
            with suppress(DamageError):
                return read()
        return read()

    def pinned(self, name: str) -> Folder:
        """Where the store keeps versions, this folder at the one that now serves `name`, whatever is pushed later."""
        return self

    def __repr__(self) -> str:
        return self.locate("")


def open_folder(
    url: Location | Folder, storage_options: Mapping[str, Any] | None = None, retry_seconds: float | None = None
) -> Folder:
    if isinstance(url, Folder):
        return url
    url = re.sub(r"(?i)^hf:/+", "hf://", os.fspath(url).removeprefix("file://"))  # a Path drops one slash
    if "://" in url:
        return _remote_type(url)(url, dict(storage_options or {}), retry_seconds)
    from .local import LocalFolder

    return LocalFolder(os.path.abspath(os.path.expanduser(url)))


def _remote_type(url: str) -> Callable[[str, dict[str, Any], float | None], Folder]:
    """Each is imported with its client's libraries, so only when needed."""
    if url.startswith(("s3://", "s3a://")):
        from .s3 import S3Folder

        return S3Folder
    if url.startswith(("http://", "https://")):
        from .web import WebFolder

        return WebFolder
    if re.fullmatch(HUB_DATASET, url):
        from .hub import HubFolder

        return HubFolder
    from .remote import RemoteFolder

    return RemoteFolder
