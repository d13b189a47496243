"""fsspec clients, set up so that a stalled connection times out and retrying is left to `retry`."""

import os
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary, finalize, getweakrefs

import fsspec

from ..errors import StorageError, UsageError
from .retries import redact

_EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_CONNECTIONS = 32

# A forked process keeps its parent's clients alive: freeing one there would wait on an event loop that is gone.
_clients: WeakValueDictionary[int, Any] = WeakValueDictionary()
_inherited: list[Any] = []
if hasattr(os, "register_at_fork"):  # Windows has none
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_clients.values()))


def check_url(url: str) -> None:
    protocol, _, path = url.partition("://")
    if protocol in _EXTRAS and re.match(r"(?!arn:)[^/]*[:@]", path):  # the client would quote it as a bucket's name
        raise UsageError(f"A {protocol}:// URL cannot hold credentials. Use the environment or `storage_options`.")


def connect(url: str, options: Mapping[str, Any], silence: float) -> tuple[Any, str]:
    """A file system and the folder's path in it."""
    protocol, options = url.partition("://")[0], {"use_listings_cache": False, **options}
    if protocol in ("s3", "s3a"):
        retries = {"mode": "standard", "total_max_attempts": 1}
        config = {"connect_timeout": silence, "read_timeout": silence, "max_pool_connections": _CONNECTIONS}
        options["config_kwargs"] = {**config, "retries": retries, **options.get("config_kwargs", {})}
    elif protocol in ("gs", "gcs"):
        options.setdefault("requests_timeout", timeout(silence))
    try:
        fs, root = fsspec.url_to_fs(url, **options)
    except ImportError as error:
        remedy = f"Run: pip install {_EXTRAS[protocol]}" if protocol in _EXTRAS else str(error)
        raise StorageError(f"{redact(url)}: {protocol}:// needs a package that is missing. {remedy}") from None
    except ValueError as error:
        raise UsageError(f"{redact(url)}: {redact(str(error))}. Check the URL.") from None
    if protocol in ("s3", "s3a"):
        fs.retries = 1
    _clients[id(fs)] = fs
    return fs, root.rstrip("/")


def close(fs: Any) -> None:
    """fsspec's clients have no `close`. Each leaves that to a finalizer, which the garbage collector may run late."""
    for reference in getweakrefs(fs):
        if isinstance(reference.__callback__, finalize):
            reference.__callback__()
    fs.loop.call_soon_threadsafe(lambda: None)  # gcsfs only queues the closing, and does not wake the loop


def is_hub_client(fs: Any) -> bool:
    """Or one that wraps it, as caches and `dir://` do."""
    if any(kind.__module__.startswith("huggingface_hub") for kind in type(fs).__mro__):
        return True
    return (inner := getattr(fs, "fs", None)) is not None and is_hub_client(inner)


def timeout(silence: float) -> Any:
    from aiohttp import ClientTimeout

    return ClientTimeout(total=None, sock_connect=silence, sock_read=silence)
