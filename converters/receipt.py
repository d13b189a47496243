"""A note that this request, on this very input, has been carried out, so that a rerun has nothing to read.

It lives in the user's cache: modification times differ between copies of one corpus, and the output must not.
Without it, a rerun converts again and compares the content.
"""

import os
from contextlib import suppress
from typing import Any

from ..loaders.core.corpus import Source
from ..loaders.core.digest import digest
from ..loaders.core.errors import DamageError, StorageError
from ..loaders.core.format import CARD, Index
from ..loaders.core.storage import Folder, cache_folder
from .request import Request


def receipts_of(out: Folder) -> Folder:
    return cache_folder() / f"receipts/{digest(os.path.realpath(out.url) if out.is_local else str(out))}"


class Receipt:
    def __init__(self, out: Folder, source: Source[Any], request: Request) -> None:
        self._out, self._merges, self._stamp = out, request.merges, source.stamp()
        wishes = sorted(request.formats), request.merges, request.in_place, request.skip_damaged
        self._name = digest(str(out), str(source), source.requested, request.settings(source), wishes)

    def is_valid(self, index: Index) -> bool:
        with suppress(StorageError, DamageError, UnicodeDecodeError):
            kept, *splits = receipts_of(self._out).read(self._name).decode().split("\n")
            if set(splits) <= index.splits.keys() and kept == self._digest(index, splits):
                # Other requests rewrite these, so their content must vouch for them.
                for sidecar in index.sidecars:
                    if sidecar.name != CARD:
                        sidecar.check(self._out)
                return self._stamp is not None and bool(self._out.stat(CARD))
        return False

    def keep(self, index: Index, splits: list[str]) -> None:
        with suppress(StorageError):  # a read-only home costs only time
            if self._stamp is not None:
                receipts_of(self._out).write(self._name, "\n".join((self._digest(index, splits), *splits)).encode())

    def _digest(self, index: Index, names: list[str]) -> str:
        splits = [index.splits[name] for name in names]
        folders = [*names, *(split.loose_audio for split in splits if split.loose_audio)]
        files = [sum(int(digest(*entry), 16) for entry in (self._out / name).walk()) for name in folders]
        return digest(self._stamp, index.settings, list(map(index.merges.get, self._merges)), splits, files)
