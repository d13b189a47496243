"""A folder behind an fsspec URL."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

import fsspec

from ..errors import MissingFileError, StorageError, UsageError
from .folder import Entry, Folder
from .retry import explain, http_status, redact, retry

T = TypeVar("T")

_EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")
_UPLOAD_PART = 16 << 20


class RemoteFolder(Folder):
    is_local = False

    def __init__(self, url: str, storage_options: dict[str, Any], retry_seconds: float | None) -> None:
        address, mark, query = url.partition("?")
        self.url = address.rstrip("/")
        self.retry_seconds = retry_seconds
        self.stop: threading.Event | None = None  # set it to end the retries that are under way
        self._query = mark + query
        self._options = storage_options
        self._connection: tuple[int, Any, str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_connection": None, "stop": None}

    def locate(self, name: str) -> str:
        return redact(f"{self.url}/{name}" if name else self.url)

    def __truediv__(self, name: str) -> "RemoteFolder":
        url = self.url.rpartition("/")[0] if name == ".." else f"{self.url}/{name}"
        return RemoteFolder(url + self._query, self._options, self.retry_seconds)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        def fetch(fs: Any, path: str) -> bytes:
            try:
                return fs.cat_file(path, start=start or None, end=None if size is None else start + size)
            except Exception as error:
                if http_status(error) == 416:  # the range starts past the end
                    return b""
                raise

        data = b"" if size == 0 else self._call(name, fetch)
        if size is not None and len(data) > size:
            raise StorageError(f"{self.locate(name)}: the server ignores Range requests. Use one that honours them.")
        return data

    def write(self, name: str, data: bytes) -> None:
        self._call(name, lambda fs, path: fs.pipe_file(path, data))

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        def upload(fs: Any, path: str) -> None:
            file.seek(0)
            remote = fs.open(path, "wb", block_size=_UPLOAD_PART)
            try:
                while part := file.read(_UPLOAD_PART):
                    remote.write(part)
                remote.close()
            except BaseException:
                with suppress(Exception):  # closing would publish half a file
                    remote.closed = True
                    remote.discard()
                raise

        try:
            with tempfile.TemporaryFile() as file:  # nameless, so a kill leaves nothing behind
                yield file
                self._call(name, upload)
        except OSError as error:
            raise explain(error, f"a temporary file in {tempfile.gettempdir()}") from None

    def stat(self, name: str) -> Entry | None:
        with suppress(MissingFileError):
            info = self._call(name, lambda fs, path: fs.info(path))
            if info["type"] == "file":
                return _entry(name, info)
        return None

    def walk(self) -> Iterator[Entry]:
        root = self._connect()[1] + "/"
        with suppress(MissingFileError):
            for path, info in self._call("", lambda fs, path: fs.find(path, detail=True)).items():
                if path.startswith(root) and not path.endswith("/"):
                    yield _entry(path.removeprefix(root), info)

    def move(self, name: str, new_name: str) -> None:
        target = f"{self._connect()[1]}/{new_name}"
        self._call(name, lambda fs, path: fs.cp_file(path, target))
        self.remove(name)

    def remove(self, *names: str) -> None:
        for name in names:
            with suppress(MissingFileError):
                self._call(name, lambda fs, path: fs.rm_file(path))

    def destroy(self) -> None:
        with suppress(MissingFileError):
            self._call("", lambda fs, path: fs.rm(path, recursive=True))

    def _call(self, name: str, action: Callable[[Any, str], T]) -> T:
        fs, root = self._connect()
        path = (f"{root}/{name}" if name else root) + self._query
        return retry(lambda: action(fs, path), self.locate(name), self.retry_seconds, self.stop)

    def _connect(self) -> tuple[Any, str]:
        # A client's event loop does not survive a fork.
        if self._connection is None or self._connection[0] != os.getpid():
            protocol = self.url.partition("://")[0]
            options = {"use_listings_cache": False, **self._options}
            try:
                fs, root = retry(lambda: fsspec.url_to_fs(self.url, **options), self.locate(""), self.retry_seconds)
            except ImportError as error:
                remedy = f"Run: pip install {_EXTRAS[protocol]}" if protocol in _EXTRAS else str(error)
                raise StorageError(f"{self}: {protocol}:// needs a package that is missing. {remedy}") from None
            except ValueError as error:
                raise UsageError(f"{self}: {redact(str(error))}. Check the URL.") from None
            self._connection = os.getpid(), fs, root.rstrip("/")
        return self._connection[1:]


def _entry(name: str, info: dict[str, Any]) -> Entry:
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    return Entry(name, info["size"], f"{info['size']}:{version}")
