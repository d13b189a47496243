"""A note that this request, on this very input, has been carried out, so that a rerun has nothing to read.

It lives in the user's cache: modification times differ between copies of one corpus, and the output must not.
Without it, a rerun converts again and compares the content.
"""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...loaders.core.digest import digest
from ...loaders.core.errors import DamageError, StorageError
from ...loaders.core.format import CARD
from ...loaders.core.storage import Folder, open_folder

if TYPE_CHECKING:  # `verify` needs only `receipts_of`
    from ...loaders.core.corpus import Source
    from ..request import Request
    from .folder import Output


def receipts_of(out: Folder) -> Folder:
    cache = open_folder(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return cache / f"speechshards/receipts/{digest(os.path.realpath(out.url) if out.is_local else str(out))}"


class Receipt:
    def __init__(self, output: Output, source: Source[Any], settings: dict[str, Any], request: Request) -> None:
        self._output = output
        self._request = request
        self._stamp = source.stamp()
        self._folder = receipts_of(output.folder)
        wishes = sorted(request.formats), request.merges, request.in_place, request.skip_damaged
        self._name = digest(str(output.folder), str(source), source.requested, settings, wishes)

    def is_valid(self) -> bool:
        index = self._output.index
        if not index or self._stamp is None or self._request.overwrite:
            return False
        with suppress(StorageError, DamageError, UnicodeDecodeError):
            kept, *splits = self._folder.read(self._name).decode().split("\n")
            if set(splits) <= index.splits.keys() and kept == self._digest(splits):
                # Other requests rewrite these, so their content must vouch for them.
                for sidecar in index.sidecars:
                    if sidecar.name != CARD:
                        sidecar.check(self._output.folder)
                return bool(self._output.folder.stat(CARD))
        return False

    def keep(self, splits: list[str]) -> None:
        with suppress(StorageError):  # a read-only home costs only time
            if self._stamp is not None:
                self._folder.write(self._name, "\n".join((self._digest(splits), *splits)).encode())

    def _digest(self, splits: list[str]) -> str:
        index = self._output.index
        assert index
        merges = [index.merges.get(name) for name in self._request.merges]
        tables = [index.splits[name] for name in splits]
        folders = [*splits, *(split.loose_audio for split in tables if split.loose_audio)]
        files = [sum(int(digest(*entry), 16) for entry in (self._output.folder / name).walk()) for name in folders]
        return digest(self._stamp, index.settings, merges, tables, files)
