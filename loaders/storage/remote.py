"""A folder behind an fsspec URL."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from ..errors import MissingFileError, StorageError, UsageError
from .client import check_url, close, connect, pin_revision
from .folder import Entry, Folder, open_folder
from .retry import explain, http_status, longest_silence, redact, retry

_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")
_UPLOAD_PART = 16 << 20


class RemoteFolder(Folder):
    is_local = False

    def __init__(self, url: str, storage_options: dict[str, Any], retry_seconds: float | None) -> None:
        check_url(url)
        address, mark, query = url.partition("?")
        self.url = address.rstrip("/")
        self.retry_seconds = retry_seconds
        self.stop: threading.Event | None = None  # set it to end the reads and retries that are under way
        self._query = mark + query
        self._options = storage_options
        self._clients: dict[tuple[int, str], tuple[Any, str]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_clients": {}, "stop": None}

    def locate(self, name: str) -> str:
        return redact(f"{self.url}/{name}" if name else self.url)

    def __truediv__(self, name: str) -> Folder:
        url = self.url.rpartition("/")[0] if name == ".." else f"{self.url}/{name}"
        return open_folder(url + self._query, self._options, self.retry_seconds)

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        def fetch(fs: Any, path: str) -> bytes:
            try:
                return self._cat(fs, path, start, None if size is None else start + size)
            except Exception as error:
                if http_status(error) == 416:  # the range starts past the end
                    return b""
                raise

        data = b"" if size == 0 else self._call(name, fetch, "read")
        if size is not None and len(data) > size:
            raise StorageError(f"{self.locate(name)}: the server ignores Range requests. Use one that honours them.")
        return data

    def write(self, name: str, data: bytes) -> None:
        self._call(name, lambda fs, path: fs.pipe_file(path, data))

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with tempfile.TemporaryFile() as file:  # nameless, so a kill leaves nothing behind
                yield file
                file.flush()
                self._upload(name, file)
        except OSError as error:
            raise explain(error, f"a temporary file in {tempfile.gettempdir()}") from None

    def stat(self, name: str) -> Entry | None:
        with suppress(MissingFileError):
            info = self._call(name, self._info)
            if info["type"] == "file":
                return _entry(name, info)
        return None

    def walk(self) -> Iterator[Entry]:
        root = self._connect()[1] + "/"
        with suppress(MissingFileError):
            for path, info in self._call("", self._find).items():
                if path.startswith(root) and not path.endswith("/"):
                    yield _entry(path.removeprefix(root), info)

    def copy(self, name: str, new_name: str, size: int) -> None:
        """Inside the store. Knowing the file's `size` can spare a request."""
        target = f"{self._connect()[1]}/{new_name}"
        self._call(name, lambda fs, path: fs.cp_file(path, target))

    def move(self, name: str, new_name: str) -> None:
        self.copy(name, new_name, self._call(name, self._info)["size"])
        self.remove(name)

    def remove(self, *names: str) -> None:
        def remove_one(name: str) -> None:
            with suppress(MissingFileError):
                self._call(name, lambda fs, path: fs.rm_file(path))

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(remove_one, names))

    def destroy(self) -> None:
        # Not `fs.rm`, which takes `*` and `[` in a path for a pattern, and deletes the bucket along with its root.
        self.remove(*(entry.name for entry in self.walk()))

    def pinned(self, name: str) -> Folder:
        pin = partial(pin_revision, self.url, name, self._options, longest_silence(self.retry_seconds))
        with suppress(MissingFileError):
            url = retry(pin, self.locate(name), self.retry_seconds)
            return open_folder(url + self._query, self._options, self.retry_seconds)
        return self

    def disconnect(self) -> None:
        """Close the connections of a folder opened with `skip_instance_cache`. Using it again opens new ones."""
        clients, self._clients = self._clients, {}
        for (process, _), (fs, _) in clients.items():
            if process == os.getpid() and fs.async_impl and self._options.get("skip_instance_cache"):
                close(fs)

    def _info(self, fs: Any, path: str) -> dict[str, Any]:
        return fs.info(path)

    def _find(self, fs: Any, path: str) -> dict[str, dict[str, Any]]:
        return fs.find(path, detail=True)

    def _upload(self, name: str, file: IO[bytes]) -> None:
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

        self._call(name, upload)

    def _cat(self, fs: Any, path: str, start: int, end: int | None) -> bytes:
        if not fs.async_impl or not (stop := self.stop):
            return fs.cat_file(path, start=start, end=end)
        request = asyncio.run_coroutine_threadsafe(fs._cat_file(path, start=start, end=end), fs.loop)
        try:
            while not wait([request], 0.05).done:
                if stop.is_set():
                    raise StorageError(f"{self}: reading was stopped.")
            return request.result()
        finally:
            request.cancel()

    def _call[T](self, name: str, action: Callable[[Any, str], T], purpose: str = "other") -> T:
        fs, root = self._connect(purpose)
        path = f"{root}/{name}" if name else root
        try:
            return retry(lambda: action(fs, path), self.locate(name), self.retry_seconds, self.stop)
        except TypeError as error:
            if not any(f"argument {option!r}" in str(error) for option in self._options):
                raise
            raise UsageError(f"{self}: {error}. Check `storage_options`.") from None

    def _connect(self, purpose: str = "other") -> tuple[Any, str]:
        key = os.getpid(), purpose  # a client's event loop does not survive a fork
        if key not in self._clients:
            url, silence = self.url + self._query, longest_silence(self.retry_seconds)
            client = retry(lambda: connect(url, self._options, silence, purpose), str(self), self.retry_seconds)
            self._clients.setdefault(key, client)
        return self._clients[key]


def _entry(name: str, info: dict[str, Any]) -> Entry:
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    return Entry(name, info["size"], f"{info['size']}:{version}")
