"""Fetching a published archive. It gets its real name only once it matches the published checksum."""

import hashlib
import os
import shutil
from contextlib import suppress
from io import BufferedRandom
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..errors import StorageError
from ..progress import show_progress
from .base import Folder
from .faults import explained
from .folder import cache_folder
from .retries import longest_silence, patience, retry

_OPENSLR_MIRRORS = ("www.openslr.org", "openslr.trmal.net", "us.openslr.org", "openslr.elda.org")
_CHUNK = 1 << 18


class Download(NamedTuple):
    name: str
    urls: list[str]  # mirrors, in order
    size: int
    checksum: str  # "md5:..." or "sha256:..."
    provides: str  # how the role names of its files begin


def openslr(resource: int, name: str) -> list[str]:
    return [f"https://{mirror}/resources/{resource}/{name}" for mirror in _OPENSLR_MIRRORS]


def fetch(download: Download, folder: Folder, progress: bool = True) -> None:
    """Bytes gather in a `.partial` file, which a later run continues. For a bucket, that is in the cache folder."""
    from filelock import lock_descriptor

    folder.check_writable()
    partial = Path((folder if folder.is_local else cache_folder()).locate(f"{download.name}.partial"))
    with explained(str(partial)):
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("a+b") as file:
            lock_descriptor(file.fileno())  # the ranks of one job may all ask at once
            if not folder.stat(download.name):
                with show_progress(f"Downloading {download.name}", download.size, lambda: _size(file), progress):
                    _try_mirrors(download, file)
                if folder.is_local:
                    return folder.move(partial.name, download.name)
                with folder.create(download.name) as out:
                    file.seek(0)
                    shutil.copyfileobj(file, out)
            return partial.unlink(missing_ok=True)


def _try_mirrors(download: Download, file: BufferedRandom) -> None:
    """Every mirror is asked once before any is waited for."""
    algorithm, _, expected = download.checksum.partition(":")
    failures: dict[str, str] = {}
    for seconds, url in product((0, patience() / len(download.urls)), download.urls):
        try:
            while _size(file) < download.size:
                retry(lambda: _continue(url, download.size, file), url, seconds)  # noqa: B023
        except StorageError as error:
            failures[url] = str(error)
            continue
        file.seek(0)
        if hashlib.file_digest(file, algorithm).hexdigest() == expected:
            return
        file.truncate(0)
        failures[url] = f"{url}: the download does not match the published checksum."
    if not _size(file):
        Path(file.name).unlink(missing_ok=True)
    advice = "Run again to continue, or put the file in DATA_DIR yourself."
    raise StorageError("\n  ".join((f"{download.name} could not be downloaded. {advice}", *failures.values())))


def _continue(url: str, size: int, file: BufferedRandom) -> None:
    """Append what one connection gives. Unlike a web folder, this serves for a mirror that ignores ranges."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    had = _size(file)
    request = Request(url, headers={"Range": f"bytes={had}-", "User-Agent": "speechshards"})
    with urlopen(request, timeout=longest_silence(None)) as response, suppress(OSError, HTTPException):
        position = had if response.status == 206 else 0
        if response.headers.get_content_type() == "text/html":
            raise StorageError(f"{url}: answers with a web page, not with the archive.")
        total = response.headers.get("Content-Range", "").rpartition("/")[2]  # the reply itself may be capped
        offered = int(total) if total.isdigit() else response.length and position + response.length
        if offered not in (None, size):
            raise StorageError(f"{url}: offers {offered} bytes, but the archive has {size}.")
        while position < size and (chunk := response.read1(min(_CHUNK, size - position))):
            with explained(file.name):  # the disk's fault, so not worth another request
                file.write(chunk[max(0, had - position) :])
                file.flush()
            position += len(chunk)
    if position <= had:
        raise ConnectionError("the connection was cut")


def _size(file: BufferedRandom) -> int:
    return os.fstat(file.fileno()).st_size
