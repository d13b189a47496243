"""fsspec clients, set up so that a stalled connection times out and retrying is left to `retry`."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies
from weakref import WeakValueDictionary, finalize, getweakrefs

import fsspec

from ..errors import StorageError, UsageError
from .retry import redact

_EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_HUB_DATASET = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(.*)")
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


def connect(url: str, options: Mapping[str, Any], silence: float, purpose: str) -> tuple[Any, str]:
    """A file system and the folder's path in it. `purpose` is `read` or `other`."""
    protocol, options = url.partition("://")[0], {"use_listings_cache": False, **options}
    if purpose == "read" and (dataset := _HUB_DATASET.fullmatch(url)):
        protocol, (url, options) = "https", _hub_over_http(dataset, options)
    if protocol in ("http", "https"):
        url, options = _http(url, options, silence)
    elif protocol in ("s3", "s3a"):
        retries = {"mode": "standard", "total_max_attempts": 1}
        config = {"connect_timeout": silence, "read_timeout": silence, "max_pool_connections": _CONNECTIONS}
        options["config_kwargs"] = {**config, "retries": retries, **options.get("config_kwargs", {})}
    elif protocol in ("gs", "gcs"):
        options.setdefault("requests_timeout", _timeout(silence))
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


def pin_revision(url: str, name: str, options: Mapping[str, Any], silence: float) -> str:
    """The URL of a folder on the Hub at the commit that now serves its file `name`. Other URLs stay as they are."""
    if not (dataset := _HUB_DATASET.fullmatch(url)):
        return url
    from huggingface_hub import get_hf_file_metadata

    address = f"{_hub_over_http(dataset, dict(options))[0].rstrip('/')}/{name}"
    commit = get_hf_file_metadata(address, token=options.get("token"), timeout=silence).commit_hash
    return f"hf://datasets/{dataset[1]}@{commit}{dataset[3]}" if commit else url


def close(fs: Any) -> None:
    """fsspec's clients have no `close`. Each leaves that to a finalizer, which the garbage collector may run late."""
    for reference in getweakrefs(fs):
        if isinstance(reference.__callback__, finalize):
            reference.__callback__()
    fs.loop.call_soon_threadsafe(lambda: None)  # gcsfs only queues the closing, and does not wake the loop


def _http(url: str, options: dict[str, Any], silence: float) -> tuple[str, dict[str, Any]]:
    """Credentials move from the URL, which fsspec logs, to the request's options."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    if login:
        token = b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()).decode()
        options["headers"] = {"Authorization": f"Basic {token}", **options.get("headers", {})}
    if parts.query:
        options["params"] = parse_qsl(parts.query, keep_blank_values=True)
    client = {"timeout": _timeout(silence), "trust_env": parts.scheme in getproxies()}
    options["client_kwargs"] = {**client, **options.get("client_kwargs", {})}
    return f"{parts.scheme}://{host}{parts.path}", options


def _hub_over_http(dataset: re.Match[str], options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The Hub's own file system lists a folder to open a file, and many ranks doing so trip its rate limits."""
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined,unused-ignore]

    repo, revision, path = dataset.groups()
    revision = unquote(revision) if revision else None
    url = hf_hub_url(repo, path.lstrip("/"), repo_type="dataset", revision=revision, endpoint=options.get("endpoint"))
    headers = build_hf_headers(token=options.get("token"))
    return url, {"headers": headers, "skip_instance_cache": options.get("skip_instance_cache", False)}


def _timeout(silence: float) -> Any:
    from aiohttp import ClientTimeout

    return ClientTimeout(total=None, sock_connect=silence, sock_read=silence)
