"""Getting encoded samples from the store ahead of need, a window at a time and in large requests."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..core.format import refetched
from ..core.spans import coalesce
from ..core.storage.remote import RemoteFolder
from .cache import Cache
from .catalog import Address, Catalog
from .memory import pack
from .plan import BLOCK_BYTES
from .threads import Threads

type Samples = Mapping[int, bytes | memoryview]  # by their offset
type Request = Future[Samples]

_SMALL_REQUESTS = 32  # at once
_LARGE_REQUESTS = 8
_LARGEST_REQUEST = 2 * BLOCK_BYTES
_LARGEST_HOLE = 1 << 20
_QUICK_WINDOW = 16 << 20  # one that arrives too soon to be worth a head start
_HEAD_START_ROWS = 3 * _SMALL_REQUESTS  # more would cost about as much time as the whole window


class PendingBatch(NamedTuple):
    """One batch, not yet decoded."""

    addresses: list[Address]
    requests: list[Request | None]  # None for a local sample, which the decoder reads for itself

    def wait(self) -> list[bytes | memoryview | None]:
        return [
            r.result()[address.offset] if r else None for address, r in zip(self.addresses, self.requests, strict=True)
        ]


class Fetcher:
    """Holds the window that is being delivered and the one after it."""

    def __init__(self, catalog: Catalog, cache: Cache | None, stop: threading.Event) -> None:
        self._catalog, self._cache = catalog, cache
        self._small, self._large = Threads(_SMALL_REQUESTS, "fetch", stop), Threads(_LARGE_REQUESTS, "fetch", stop)
        folders = [file.component.folder for file in catalog.files]
        self._is_fetched = [bool(cache) or not folder.is_local for folder in folders]
        self._remotes = {folder for folder in folders if isinstance(folder, RemoteFolder)}
        for folder in self._remotes:
            folder.stop = stop

    def batches(self, windows: Iterator[list[np.ndarray]], steps: int, is_resumed: bool) -> Iterator[PendingBatch]:
        """`steps` is the number of batches in `windows`."""
        if not any(self._is_fetched):
            for rows in chain.from_iterable(windows):
                yield PendingBatch(self._catalog.addresses(rows), [None] * len(rows))
            return
        if not (window := next(windows, None)):
            return
        if self._merits_head_start(window, steps, is_resumed):
            addresses = self._catalog.addresses(window.pop(0))
            first = PendingBatch(addresses, [self._submit([address]) for address in addresses])
            first.wait()  # before the window's requests take the bandwidth
            yield first
            current = self._request(window or next(windows, []), is_resumed)
        else:
            current = self._request(window, is_resumed)
            current[0].wait()  # likewise, before those of the next window
        while current:
            following = self._request(next(windows, []), is_resumed)
            yield from current
            current.clear()
            current = following

    def close(self) -> None:
        self._small.close()
        self._large.close()
        for folder in self._remotes:
            folder.disconnect()
            folder.stop = None

    def _merits_head_start(self, window: list[np.ndarray], steps: int, is_resumed: bool) -> bool:
        """Whether to fetch the first batch by itself. Its many small requests must stay few among the epoch's."""
        size = int(self._catalog.sizes[np.concatenate(window)].sum())
        blocks = size * steps / len(window) / BLOCK_BYTES
        is_minor = steps >= 20 and len(window[0]) <= blocks / 2
        return size > _QUICK_WINDOW and len(window[0]) <= _HEAD_START_ROWS and (is_resumed or is_minor)

    def _request(self, window: list[np.ndarray], is_resumed: bool) -> list[PendingBatch]:
        if not window:
            return []
        rows, turns = np.unique(np.concatenate(window), return_index=True)
        addresses = dict(zip(rows.tolist(), self._catalog.addresses(rows), strict=True))
        turn = dict(zip(addresses, turns.tolist(), strict=True))
        requests: dict[int, Request | None] = {}
        # A request reads through what filters or earlier steps have left out, but not through other ranks' rows.
        runs = dict(zip(addresses, (rows - np.arange(len(rows))).tolist(), strict=True))

        def locate(row: int) -> tuple[object, int, int]:
            shard, offset, size, *_ = addresses[row]
            return (shard, is_resumed or runs[row]), offset, size

        spans = (span.items for span in coalesce(addresses, locate, _LARGEST_HOLE, _LARGEST_REQUEST))
        for span in sorted(spans, key=lambda span: min(turn[row] for row in span)):  # by need
            requests.update(dict.fromkeys(span, self._submit([addresses[row] for row in span])))
        batches = (batch.tolist() for batch in window)
        return [PendingBatch([addresses[row] for row in batch], [requests[row] for row in batch]) for batch in batches]

    def _submit(self, addresses: list[Address]) -> Request | None:
        threads = (
            self._large if addresses[-1].offset + addresses[-1].size - addresses[0].offset > 1 << 20 else self._small
        )
        return threads.submit(self._fetch, addresses) if self._is_fetched[addresses[0].shard] else None

    def _fetch(self, addresses: list[Address]) -> Samples:
        file = self._catalog.files[addresses[0].shard]
        found = self._cache.read(file, addresses) if self._cache else {}
        if addresses := [address for address in addresses if address.offset not in found]:
            start, size = addresses[0].offset, addresses[-1].offset + addresses[-1].size - addresses[0].offset
            data = memoryview(file.component.folder.read(file.name, start, size))
            for _, offset, length, checksum, _ in addresses:
                sample = data[offset - start : offset - start + length]
                found[offset] = refetched(file.component.folder, file.name, offset, length, checksum, sample)
            if self._cache:
                self._cache.write(file, addresses, found)
            elif size == sum(address.size for address in addresses):  # nothing to let go of, so spare the copy
                return found
        return pack(found)
