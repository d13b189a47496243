"""Getting encoded samples from the store ahead of need, a window at a time and in large requests."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...core.format import refetched
from ...core.spans import coalesce
from ...core.storage.remote import RemoteFolder
from ..catalog import Address, Catalog, Window
from ..plan import BLOCK_BYTES
from ..threads import Threads
from .cache import Cache
from .memory import pack

type Samples = Mapping[int, bytes | memoryview]  # by their offset
type Request = Future[Samples]

_SMALL_REQUESTS = 32  # at once
_LARGE_REQUESTS = 8
_LARGEST_REQUEST = 2 * BLOCK_BYTES
_LARGEST_HOLE = 1 << 20
_MOST_SKIPPED = _LARGEST_HOLE // 2048  # rows, since no sample is smaller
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

    def __init__(self, catalog: Catalog, cache: Cache | None, stop: threading.Event, is_resumed: bool) -> None:
        self._catalog, self._cache, self._is_resumed = catalog, cache, is_resumed
        self._small, self._large = Threads(_SMALL_REQUESTS, "fetch", stop), Threads(_LARGE_REQUESTS, "fetch", stop)
        self._ahead = Threads(1, "plan", stop)
        self._folders = {folder for stored in catalog.first_rows for folder in (stored.folder, stored.home.folder)}
        for folder in self._folders:
            if isinstance(folder, RemoteFolder):
                folder.stop = stop

    def batches(self, windows: Iterator[Window], steps: int) -> Iterator[PendingBatch]:
        """`steps` is the number of batches in `windows`."""
        if not (window := next(windows, None)):
            return
        if self._merits_head_start(window, steps):
            addresses = [window.addresses[row] for row in window.batches.pop(0)]
            first = PendingBatch(addresses, [self._submit([address]) for address in addresses])
            first.wait()  # before the window's requests take the bandwidth
            yield first
            current = self._request(window if window.batches else next(windows, None))
        else:
            current = self._request(window)
            current[0].wait()  # likewise, before those of the next window
        while current:
            following = self._ahead.submit(lambda: self._request(next(windows, None)))
            yield from current
            current.clear()
            current = following.result()

    def close(self) -> None:
        for threads in self._ahead, self._small, self._large:
            threads.close()
        for folder in self._folders:
            if isinstance(folder, RemoteFolder):
                folder.disconnect()
                folder.stop = None

    def _merits_head_start(self, window: Window, steps: int) -> bool:
        """Whether to fetch the first batch by itself. Its many small requests must stay few among the epoch's."""
        size, rows = sum(address.size for address in window.addresses.values()), len(window.batches[0])
        is_minor = steps >= 20 and rows <= size * steps / len(window.batches) / BLOCK_BYTES / 2
        return size > _QUICK_WINDOW and rows <= _HEAD_START_ROWS and (self._is_resumed or is_minor)

    def _request(self, window: Window | None) -> list[PendingBatch]:
        if not window:
            return []
        batches, addresses = window
        requests: dict[int, Request | None] = {}
        if self._cache or not all(folder.is_local for folder in self._folders):
            turns = {row: turn for turn, batch in reversed(list(enumerate(batches))) for row in batch}
            for span in sorted(self._spans(sorted(turns), addresses), key=lambda span: min(turns[row] for row in span)):
                requests.update(dict.fromkeys(span, self._submit([addresses[row] for row in span])))
        return [PendingBatch([addresses[row] for row in batch], list(map(requests.get, batch))) for batch in batches]

    def _spans(self, rows: list[int], addresses: dict[int, Address]) -> Iterator[list[int]]:
        """A request reads through what filters or earlier steps have left out, but not through other ranks' rows."""
        gaps = (self._catalog.lengths[a + 1 : b][:_MOST_SKIPPED] for a, b in pairwise(rows))
        breaks = (len(gap) > 0 and not self._is_resumed and bool(gap.any()) for gap in gaps)
        runs = dict(zip(rows, accumulate(breaks, initial=0), strict=True))

        def place(row: int) -> tuple[object, int, int]:
            return (addresses[row].shard, runs[row]), addresses[row].offset, addresses[row].size

        return (span.items for span in coalesce(rows, place, _LARGEST_HOLE, _LARGEST_REQUEST))

    def _submit(self, addresses: list[Address]) -> Request | None:
        if not self._cache and self._catalog.files[addresses[0].shard].stored.home.folder.is_local:
            return None
        size = addresses[-1].offset + addresses[-1].size - addresses[0].offset
        return (self._large if size > 1 << 20 else self._small).submit(self._fetch, addresses)

    def _fetch(self, addresses: list[Address]) -> Samples:
        file = self._catalog.files[addresses[0].shard]
        found = self._cache.read(file, addresses) if self._cache else {}
        if addresses := [address for address in addresses if address.offset not in found]:
            start, size = addresses[0].offset, addresses[-1].offset + addresses[-1].size - addresses[0].offset
            data = memoryview(file.stored.home.folder.read(file.name, start, size))
            for _, offset, length, checksum, *_ in addresses:
                sample = data[offset - start : offset - start + length]
                found[offset] = refetched(file.stored.home.folder, file.name, offset, length, checksum, sample)
            if self._cache:
                self._cache.write(file, addresses, found)
            elif size == sum(address.size for address in addresses):  # nothing to let go of, so spare the copy
                return found
        return pack(found)
