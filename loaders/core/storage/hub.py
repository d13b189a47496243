"""A folder of a dataset on the Hub. Its own file system lists a folder to open a file, which trips the rate limits."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from aiohttp import ClientResponseError
from huggingface_hub import HfFileMetadata, get_hf_file_metadata, hf_hub_url
from huggingface_hub.utils import build_hf_headers
from yarl import URL

from ..errors import MissingFileError
from .base import Entry, Folder
from .ranges import Reply
from .remote import RemoteFolder
from .retries import longest_silence
from .web import connect_to_web, get_range

_DATASET = r"hf://datasets/?([^/@]*/?[^/@?]*)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(.*)"
_EXPIRED = (400, 401, 403, 404, 410)  # stores differ in how they say so


class HubFolder(RemoteFolder):
    """The Hub allows few requests to /resolve/, so the signed URL that it gives for a file is used until it expires."""

    def __init__(self, url: str, storage_options: dict[str, Any], retry_seconds: float | None) -> None:
        super().__init__(url, storage_options, retry_seconds)
        parts = re.fullmatch(_DATASET, self.url)
        assert parts
        self._repo, self._revision, self._subfolder = parts.groups()
        self._listed = RemoteFolder(url, storage_options, retry_seconds)
        self._signed_urls: dict[str, URL | None] = {}  # None for a small file, which the Hub serves itself
        self._asking: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def pinned(self, name: str) -> Folder:
        with suppress(MissingFileError):
            if commit := self._call(name, lambda _, path: self._metadata(path)).commit_hash:
                return self._at(f"hf://datasets/{self._repo}@{commit}{self._subfolder}")
        return self

    def stat(self, name: str) -> Entry | None:
        return self._listed.stat(name)

    def walk(self) -> Iterator[Entry]:
        return self._listed.walk()

    def _connect(self, silence: float) -> tuple[Any, str]:
        place = {"revision": self._revision and unquote(self._revision), "endpoint": self._options.get("endpoint")}
        url = hf_hub_url(self._repo, self._subfolder.lstrip("/"), repo_type="dataset", **place)
        return connect_to_web(url, {"skip_instance_cache": self._options.get("skip_instance_cache", False)}, silence)

    def _get(self, fs: Any, path: str, start: int, end: int | None) -> Reply:
        if end is not None and (signed := self._signed_url(path)):
            try:
                return self._wait(fs, get_range(fs, signed, start, end))
            except ClientResponseError as error:
                if error.status not in _EXPIRED:
                    raise
            if self._signed_urls.get(path) is signed:
                self._signed_urls.pop(path, None)
        headers = build_hf_headers(token=self._options.get("token"))  # anew, since some tokens last only an hour
        return self._wait(fs, get_range(fs, URL(path), start, end, headers))

    def _signed_url(self, path: str) -> URL | None:
        with self._asking[path]:
            try:
                return self._signed_urls[path]
            except KeyError:
                location = URL(self._metadata(path).location, encoded=True)
                return self._signed_urls.setdefault(path, location if location.origin() != URL(path).origin() else None)

    def _metadata(self, path: str) -> HfFileMetadata:
        token, silence = self._options.get("token"), longest_silence(self.retry_seconds)
        return get_hf_file_metadata(path, token, silence, headers={"Accept": "*/*"})  # or Xet files get no redirect
