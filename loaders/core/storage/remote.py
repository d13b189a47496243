"""A folder behind an fsspec URL."""

import asyncio
import os
import re
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import IO, Any

from ..errors import MissingFileError, StorageError, UsageError
from .base import Entry, Folder
from .client import BUCKET_PACKAGES, close, connect, is_hub_client, timeout
from .faults import http_status, redact
from .ranges import Reply, ranges_ignored
from .retries import longest_silence, retry
from .streams import temporary_file

_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")
_NAMES_THE_HUB = re.compile(r"\bhf:[:/]|::\s*hf\b|protocol': 'hf'", re.IGNORECASE)
_NAMES_THE_WEB = re.compile(r"\bhttps?://", re.IGNORECASE)


class RemoteFolder(Folder):
    is_local = False

    def __init__(self, url: str, storage_options: dict[str, Any], retry_seconds: float | None) -> None:
        protocol, _, path = url.partition("://")
        if protocol in BUCKET_PACKAGES and re.match(r"(?!arn:)[^/]*[:@]", path):  # the client's errors would quote them
            raise UsageError(f"A {protocol}:// URL cannot hold credentials. Use the environment or `storage_options`.")
        address, mark, query = url.partition("?")
        self.url = address.rstrip("/")
        self.retry_seconds = retry_seconds
        self.stop: threading.Event | None = None  # set it to end the reads and retries that are under way
        self.lender: RemoteFolder | None = None  # a folder in the same bucket, whose client this one uses
        self._query = mark + query
        self._options = storage_options
        self._clients: dict[int, tuple[Any, str]] = {}  # by process, since an event loop does not survive a fork

    def __reduce__(self) -> tuple[type[RemoteFolder], tuple[Any, ...], dict[str, Any]]:
        return type(self), (self.url + self._query, self._options, self.retry_seconds), {"lender": self.lender}

    def locate(self, name: str) -> str:
        return redact(f"{self.url}/{name}" if name else self.url)

    def __truediv__(self, name: str) -> Folder:
        if name != "..":
            return self._at(f"{self.url}/{name}")
        return self._at(self.url.rpartition("/")[0]) if self.url.count("/") > 2 else self

    def _at(self, url: str) -> Folder:
        return type(self)(url + self._query, self._options, self.retry_seconds)

    def check_writable(self) -> None:
        """On the Hub, each file would become a commit, past all the guards of `push`."""
        # The names come first, since some clients send a request as soon as they are made.
        is_named = _NAMES_THE_HUB.search(f"{self.url} {self._options}") or _NAMES_THE_WEB.search(self.url)
        if is_named or is_hub_client(self._fs):
            raise UsageError(
                f"{self}: cannot be written to, since it is on the Hub or a web server. Write to a folder or a bucket. "
                "To upload shards to the Hub, convert them there first, then run `speechshards push OUT REPO_ID`."
            )

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        """A reply can stop early, so it asks for the rest until the store shows that the file ends."""

        def get(fs: Any, path: str) -> Reply:
            try:
                return self._get(fs, path, start, end)
            except Exception as error:
                if http_status(error) == 416:  # the range starts past the end
                    return Reply(b"")
                raise

        parts, end = [], None if size is None else start + size
        while end is None or start < end:
            data, file_size = self._call(name, get)
            parts.append(data)
            start += len(data)
            if not data or (file_size is not None and start >= file_size):
                break
        return b"".join(parts)

    def write(self, name: str, data: bytes) -> None:
        self._change(name, lambda fs, path: fs.pipe_file(path, data))

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        with temporary_file() as file:
            yield file
            file.flush()
            self.upload(name, file)

    def stat(self, name: str) -> Entry | None:
        with suppress(MissingFileError):
            if name and (info := self._call(name, self._info))["type"] == "file":
                return _entry(name, info)
        return None

    def walk(self) -> Iterator[Entry]:
        root = self._path("") + "/"
        with suppress(MissingFileError):
            for path, info in self._call("", self._find).items():
                if path.startswith(root) and not path.endswith("/"):
                    yield _entry(path.removeprefix(root), info)

    def copy(self, name: str, new_name: str, size: int) -> None:
        """Inside the store. Knowing the file's `size` can spare a request."""
        self._change(name, lambda fs, path: fs.cp_file(path, self._path(new_name)))

    def move(self, name: str, new_name: str) -> None:
        self.copy(name, new_name, self._call(name, self._info)["size"])
        self.remove(name)

    def remove(self, *names: str) -> None:
        def remove_one(name: str) -> None:
            with suppress(MissingFileError):
                self._change(name, self._delete)

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(remove_one, names))

    def destroy(self) -> None:
        # Not `fs.rm`, which takes `*` and `[` in a path for a pattern, and deletes the bucket along with its root.
        self.remove(*(entry.name for entry in self.walk()))

    def disconnect(self) -> None:
        """Close the connections of a folder opened with `skip_instance_cache`. Using it again opens new ones."""
        fs, _ = self._clients.pop(os.getpid(), (None, ""))
        if fs and fs.async_impl and self._options.get("skip_instance_cache"):
            close(fs)

    def _info(self, fs: Any, path: str) -> dict[str, Any]:
        return fs.info(path)

    def _find(self, fs: Any, path: str) -> dict[str, dict[str, Any]]:
        return fs.find(path, detail=True)

    def _delete(self, fs: Any, path: str) -> None:
        fs.rm_file(path)

    def upload(self, name: str, file: IO[bytes]) -> None:
        def put(fs: Any, path: str) -> None:
            file.seek(0)
            fs.put_file(f"/dev/fd/{file.fileno()}", path)

        self._change(name, put)

    def _get(self, fs: Any, path: str, start: int, end: int | None) -> Reply:
        if fs.async_impl:
            data = self._wait(fs, fs._cat_file(path, start=start, end=end))
        else:
            data = fs.cat_file(path, start=start, end=end)
        if end is None:
            return Reply(data, start + len(data))
        if len(data) > end - start:
            raise ranges_ignored(str(self))
        return Reply(data)

    def _wait[T](self, fs: Any, coroutine: Coroutine[Any, Any, T]) -> T:
        request = asyncio.run_coroutine_threadsafe(coroutine, fs.loop)
        try:
            while not wait([request], 0.05).done:
                if self.stop and self.stop.is_set():
                    raise StorageError(f"{self}: reading was stopped.")
            return request.result()
        finally:
            request.cancel()

    def _change(self, name: str, action: Callable[[Any, str], object]) -> None:
        self.check_writable()
        self._call(name, action)

    def _call[T](self, name: str, action: Callable[[Any, str], T]) -> T:
        fs, path = self._fs, self._path(name)
        try:
            return retry(lambda: action(fs, path), self.locate(name), self.retry_seconds, self.stop)
        except TypeError as error:
            if not any(f"argument {option!r}" in str(error) for option in self._options):
                raise
            raise UsageError(f"{self}: {error}. Check `storage_options`.") from None

    @property
    def _fs(self) -> Any:
        return self._client()[0]

    def _path(self, name: str) -> str:
        return self._client()[1] + (name and f"/{name}")

    def _client(self) -> tuple[Any, str]:
        if self.lender:
            return self.lender._fs, self.lender._fs._strip_protocol(self.url)
        if (process := os.getpid()) not in self._clients:
            silence = longest_silence(self.retry_seconds)
            self._clients.setdefault(process, retry(lambda: self._connect(silence), str(self), self.retry_seconds))
        return self._clients[process]

    def _connect(self, silence: float) -> tuple[Any, str]:
        """A connection that is silent for so many seconds must fail."""
        defaults = {"requests_timeout": timeout(silence)} if self.url.startswith(("gs://", "gcs://")) else {}
        return connect(self.url + self._query, defaults | self._options)


def _entry(name: str, info: dict[str, Any]) -> Entry:
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    return Entry(name, info["size"], f"{info['size']}:{version}")
