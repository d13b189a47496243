"""A folder behind an fsspec URL."""

import asyncio
import os
import re
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from ..errors import MissingFileError, StorageError, UsageError
from .base import Entry, Folder
from .client import check_url, close, connect, is_hub_client
from .ranges import Reply, ranges_ignored
from .retries import explain, http_status, longest_silence, redact, retry

_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")
_UPLOAD_PART = 16 << 20
_NAMES_THE_HUB = re.compile(r"\bhf:[:/]|::\s*hf\b|protocol': 'hf'", re.IGNORECASE)
_NAMES_THE_WEB = re.compile(r"\bhttps?://", re.IGNORECASE)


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

    def __reduce__(self) -> tuple[type[RemoteFolder], tuple[Any, ...]]:
        return type(self), (self.url + self._query, self._options, self.retry_seconds)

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
        if is_named or is_hub_client(self._connect()[0]):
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
            data, file_size = self._call(name, get, "read")
            parts.append(data)
            start += len(data)
            if not data or (file_size is not None and start >= file_size):
                break
        return b"".join(parts)

    def write(self, name: str, data: bytes) -> None:
        self._call(name, lambda fs, path: fs.pipe_file(path, data), "write")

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
            if name and (info := self._call(name, self._info))["type"] == "file":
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
        self._call(name, lambda fs, path: fs.cp_file(path, target), "write")

    def move(self, name: str, new_name: str) -> None:
        self.copy(name, new_name, self._call(name, self._info)["size"])
        self.remove(name)

    def remove(self, *names: str) -> None:
        def remove_one(name: str) -> None:
            with suppress(MissingFileError):
                self._call(name, self._delete, "write")

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(remove_one, names))

    def destroy(self) -> None:
        # Not `fs.rm`, which takes `*` and `[` in a path for a pattern, and deletes the bucket along with its root.
        self.remove(*(entry.name for entry in self.walk()))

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

    def _delete(self, fs: Any, path: str) -> None:
        fs.rm_file(path)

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

        self._call(name, upload, "write")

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

    def _call[T](self, name: str, action: Callable[[Any, str], T], purpose: str = "other") -> T:
        """`purpose` is `read`, `write` or `other`."""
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
            if purpose == "write":
                self.check_writable()
            opening = partial(self._open_client, purpose, longest_silence(self.retry_seconds))
            self._clients.setdefault(key, retry(opening, str(self), self.retry_seconds))
        return self._clients[key]

    def _open_client(self, purpose: str, silence: float) -> tuple[Any, str]:
        return connect(self.url + self._query, self._options, silence)


def _entry(name: str, info: dict[str, Any]) -> Entry:
    version = next((info[field] for field in _VERSION_FIELDS if info.get(field)), "")
    return Entry(name, info["size"], f"{info['size']}:{version}")
