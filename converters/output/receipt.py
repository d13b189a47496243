"""A note that this request, on this very input, has been carried out, so that a rerun has nothing to read.

It lives in the user's cache: modification times differ between copies of one corpus, and the output must not.
Without it, a rerun converts again and compares the content.
"""

import os
from contextlib import suppress
from typing import Any

from ...loaders.errors import StorageError
from ...loaders.source import Source
from ...loaders.storage.folder import open_folder
from ..request import Request
from ..staging import digest
from .folder import Output


class Receipt:
    def __init__(self, output: Output, source: Source[Any], settings: dict[str, Any], request: Request) -> None:
        self._output = output
        self._request = request
        self._stamp = source.stamp()
        self._folder = open_folder(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "speechshards/receipts"
        wishes = sorted(request.formats), request.merges, request.in_place, request.skip_damaged
        self._name = digest(str(output.folder), str(source), source.requested, settings, wishes)

    def is_valid(self) -> bool:
        index = self._output.index
        if not index or self._stamp is None or self._request.overwrite:
            return False
        with suppress(StorageError):
            kept, *splits = self._folder.read(self._name).decode().split("\n")
            return set(splits) <= index.splits.keys() and kept == self._digest(splits) and self._is_complete(splits)
        return False

    def keep(self, splits: list[str]) -> None:
        with suppress(StorageError):  # a read-only home costs only time
            if self._stamp is not None:
                self._folder.write(self._name, "\n".join((self._digest(splits), *splits)).encode())

    def _digest(self, splits: list[str]) -> str:
        index = self._output.index
        assert index
        merges = [index.merges.get(name) for name in self._request.merges]
        return digest(self._stamp, index.settings, merges, [index.splits[name] for name in splits])

    def _is_complete(self, names: list[str]) -> bool:
        index, sizes = self._output.index, self._output.sizes
        assert index
        for split in (index.splits[name] for name in names):
            expected = {split.table.name: split.table.size} | {shard.name: shard.size for shard in split.shards}
            loose = sum(name.startswith(f"{split.loose_audio}/") for name in sizes)
            if expected.items() - sizes.items() or (split.loose_audio and loose < split.utterances):
                return False
        return all(sidecar.name in sizes for sidecar in index.sidecars)
