"""Opening and closing fsspec's clients."""

import os
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary, finalize, getweakrefs

import fsspec

from ..errors import StorageError, UsageError
from .faults import redact

BUCKET_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}

# A forked process keeps its parent's clients alive: freeing one there would wait on an event loop that is gone.
_clients: WeakValueDictionary[int, Any] = WeakValueDictionary()
_inherited: list[Any] = []
os.register_at_fork(after_in_child=lambda: _inherited.extend(_clients.values()))


def connect(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """A file system and the folder's path in it."""
    try:
        fs, root = fsspec.url_to_fs(url, **{"use_listings_cache": False, **options})
    except ImportError as error:
        protocol = url.partition("://")[0]
        remedy = f"Run: pip install {BUCKET_PACKAGES[protocol]}" if protocol in BUCKET_PACKAGES else str(error)
        raise StorageError(f"{redact(url)}: {protocol}:// needs a package that is missing. {remedy}") from None
    except ValueError as error:
        raise UsageError(f"{redact(url)}: {redact(str(error))}. Check the URL.") from None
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
