"""Fetching a published archive. It gets its real name only once it matches the published checksum."""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import StorageError
from ..progress import show_progress
from .folder import Folder
from .retry import default_patience, explain, retry

OPENSLR_MIRRORS = (
    "https://www.openslr.org",
    "https://openslr.trmal.net",
    "https://us.openslr.org",
    "https://openslr.elda.org",
)
_TIMEOUT = 60
_CHUNK = 1 << 18


class Download(NamedTuple):
    name: str
    urls: list[str]  # mirrors, in order
    size: int
    checksum: str  # "md5:..." or "sha256:..."
    provides: str  # how the role names of its files begin


def openslr(resource: int, name: str) -> list[str]:
    return [f"{mirror}/resources/{resource}/{name}" for mirror in OPENSLR_MIRRORS]


def fetch(download: Download, folder: Folder) -> None:
    partial = Path(folder.url if folder.is_local else tempfile.gettempdir(), f"{download.name}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        with show_progress(f"Downloading {download.name}", download.size, lambda: partial.stat().st_size):
            _try_mirrors(download, partial)
        if folder.is_local:
            folder.move(partial.name, download.name)
        else:
            with partial.open("rb") as file, folder.create(download.name) as out:
                shutil.copyfileobj(file, out)
            partial.unlink()
    except OSError as error:
        raise explain(error, str(partial)) from None
    finally:
        with suppress(OSError):
            if not partial.stat().st_size:
                partial.unlink()


def _try_mirrors(download: Download, partial: Path) -> None:
    failures = []
    for url in download.urls:
        # Bytes left by an earlier run or another mirror may be the wrong ones, so those get a second try.
        for _ in range(1 + bool(partial.stat().st_size)):
            try:
                while partial.stat().st_size < download.size:
                    patience = default_patience() / len(download.urls)
                    retry(lambda: _continue(url, download.size, partial), url, patience)  # noqa: B023
            except StorageError as error:
                failures.append(str(error))
                break
            algorithm, _, expected = download.checksum.partition(":")
            with partial.open("rb") as file:
                if hashlib.file_digest(file, algorithm).hexdigest() == expected:
                    return
            partial.write_bytes(b"")
            failures.append(f"{url}: what it sent does not match the published checksum.")
    raise StorageError(
        f"{download.name} could not be downloaded. Run again to continue, or put the file in DATA_DIR yourself.\n  "
        + "\n  ".join(dict.fromkeys(failures))
    )


def _continue(url: str, size: int, partial: Path) -> None:
    """Append what one connection gives. Only a connection that gives nothing new is a failure."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    had = partial.stat().st_size
    request = Request(url, headers={"Range": f"bytes={had}-", "User-Agent": "speechshards"})
    with urlopen(request, timeout=_TIMEOUT) as response, partial.open("r+b") as file:
        start = had if response.status == 206 else 0
        if response.length not in (None, size - start):
            raise StorageError(f"{url}: offers {start + response.length} bytes, but the archive has {size}.")
        file.seek(start)
        while file.tell() < size:
            try:
                chunk = response.read1(min(_CHUNK, size - file.tell()))
            except (OSError, HTTPException):
                chunk = b""
            if not chunk:
                break
            try:
                file.write(chunk)
            except OSError as error:
                raise explain(error, str(partial)) from None
        if file.tell() <= had:
            raise ConnectionError("the connection was cut")
