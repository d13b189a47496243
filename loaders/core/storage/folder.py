"""From a path or a URL to the kind of folder that serves it."""

import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from ..errors import DamageError
from .base import Folder
from .faults import redact
from .local import LocalFolder

type Location = str | os.PathLike[str]

_PROTOCOLS = ("http", "https", "s3", "s3a", "gs", "gcs", "hf", "az", "abfs")  # that the data itself may send us to


def open_folder(
    url: Location | Folder, storage_options: Mapping[str, Any] | None = None, retry_seconds: float | None = None
) -> Folder:
    if isinstance(url, Folder):
        return url
    url = re.sub(r"(?i)^hf:/+", "hf://", os.fspath(url).removeprefix("file://"))  # a Path drops one slash
    if "://" not in url:
        return LocalFolder(os.path.abspath(os.path.expanduser(url)))
    # Each is imported with its client's libraries, so only when needed.
    from .remote import RemoteFolder

    kind = RemoteFolder
    if url.startswith(("s3://", "s3a://")):
        from .s3 import S3Folder as kind
    elif url.startswith(("http://", "https://")):
        from .web import WebFolder as kind
    elif url.startswith("hf://datasets"):
        from .hub import HubFolder as kind
    return kind(url, dict(storage_options or {}), retry_seconds)


def open_untrusted(url: str, home: Folder, storage_options: Mapping[str, Any] | None = None) -> Folder:
    """A folder that data in `home` names. That may come from anybody, so credentials stay with their bucket or host.

    `storage_options` serve only for a local `home`, since they can then be meant for nothing else.
    """
    if "://" not in (url := url.removeprefix("file://")):
        return open_folder(url)
    protocol, host, path = re.split("://|/", f"{url}/", maxsplit=2)
    if "::" in url or not (protocol in _PROTOCOLS or home.url.startswith(f"{protocol}://")):
        raise DamageError(f"{redact(url)} is not a path, or a URL that starts with one of {', '.join(_PROTOCOLS)}")
    origin, path = f"{protocol}://{host}/", posixpath.normpath(f"/{path}").strip("/")
    if not any(f"{known}/".startswith(origin) for known in (home.url, str(home))):
        return open_folder(origin + path, storage_options if home.is_local else None)
    while home.url.count("/") > 2:
        home /= ".."
    return home / path if path else home


def cache_folder() -> Folder:
    import platformdirs

    return open_folder(platformdirs.user_cache_dir("speechshards"))
