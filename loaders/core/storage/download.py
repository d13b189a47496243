"""Fetching a published archive. It gets its real name only once it matches the published checksum."""

import fcntl
import hashlib
import os
import shutil
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from ..errors import StorageError
from ..progress import show_progress
from .base import Folder
from .retries import default_patience, explain, longest_silence, retry

OPENSLR_MIRRORS = (
    "https://www.openslr.org",
    "https://openslr.trmal.net",
    "https://us.openslr.org",
    "https://openslr.elda.org",
)
_CHUNK = 1 << 18


class Download(NamedTuple):
    name: str
    urls: list[str]  # mirrors, in order
    size: int
    checksum: str  # "md5:..." or "sha256:..."
    provides: str  # how the role names of its files begin


def openslr(resource: int, name: str) -> list[str]:
    return [f"{mirror}/resources/{resource}/{name}" for mirror in OPENSLR_MIRRORS]


def fetch(download: Download, folder: Folder, progress: bool = True) -> None:
    """Bytes gather in a `.partial` file, which a later run continues. For a bucket, that is in the cache folder."""
    folder.check_writable()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "speechshards")
    partial = Path(folder.url if folder.is_local else cache, f"{download.name}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # the ranks of one job may all ask at once
            if not folder.stat(download.name):
                with show_progress(f"Downloading {download.name}", download.size, lambda: _size(file), progress):
                    failures = _try_mirrors(download, file)
                if failures:
                    if not _size(file):
                        partial.unlink(missing_ok=True)
                    advice = "Run again to continue, or put the file in DATA_DIR yourself."
                    raise StorageError("\n  ".join((f"{download.name} could not be downloaded. {advice}", *failures)))
                if folder.is_local:
                    folder.move(partial.name, download.name)
                else:
                    file.seek(0)
                    with folder.create(download.name) as out:
                        shutil.copyfileobj(file, out)
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise explain(error, str(partial)) from None


def _try_mirrors(download: Download, file: FileIO) -> list[str]:
    """Nothing if `file` now holds the archive, or else what went wrong at each mirror."""
    failures: dict[str, str] = {}
    wrong: set[str] = set()
    # Every mirror is asked once before any is waited for.
    for patience in (0, default_patience() / len(download.urls)):
        for url in download.urls:
            try:
                while url not in wrong:
                    is_all_its_own = not _size(file)  # bytes from elsewhere may be the wrong ones
                    while _size(file) < download.size:
                        retry(lambda: _continue(url, download.size, file), url, patience)  # noqa: B023
                    if _matches(file, download.checksum):
                        return []
                    file.truncate(0)
                    if is_all_its_own:
                        wrong.add(url)
                        failures[url] = f"{url}: what it sent does not match the published checksum."
            except StorageError as error:
                failures[url] = str(error)
    return list(failures.values())


def _continue(url: str, size: int, file: FileIO) -> None:
    """Append what one connection gives. Only a connection that gives nothing new is a failure."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    had = _size(file)
    request = Request(url, headers={"Range": f"bytes={had}-", "User-Agent": "speechshards"})
    with urlopen(request, timeout=longest_silence(None)) as response:
        position = had if response.status == 206 else 0  # a server may ignore the range
        if response.headers.get_content_type() == "text/html":
            raise StorageError(f"{url}: answers with a web page, not with the archive.")
        total = response.headers.get("Content-Range", "").rpartition("/")[2]  # the reply itself may be capped
        offered = int(total) if total.isdigit() else response.length and position + response.length
        if offered not in (None, size):
            raise StorageError(f"{url}: offers {offered} bytes, but the archive has {size}.")
        while position < size:
            try:
                chunk = response.read1(min(_CHUNK, size - position))
            except OSError, HTTPException:
                chunk = b""
            if not chunk:
                break
            _append(file, chunk[max(0, had - position) :])
            position += len(chunk)
    if position <= had:
        raise ConnectionError("the connection was cut")


def _append(file: FileIO, data: bytes) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:  # the disk's fault, so not worth another request
        raise explain(error, str(file.name)) from None


def _matches(file: FileIO, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    file.seek(0)
    return hashlib.file_digest(file, algorithm).hexdigest() == expected


def _size(file: FileIO) -> int:
    return os.fstat(file.fileno()).st_size
