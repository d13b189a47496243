"""The threads and connections of one pass over a stream."""

import atexit
import math
import os
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future

from ..catalog import Catalog, locate
from ..plan import Schedule
from ..threads import Threads
from .cache import Cache
from .collate import Batch, Collator
from .disk import Disk
from .fetch import Fetcher, PendingBatch
from .memory import Recycler

_DECODED_BYTES = 64 << 20  # ahead of a consumer that never has to wait, however many threads there are


class Reader:
    def __init__(
        self, catalog: Catalog, schedule: Schedule, collator: Collator, cache: Cache | None, threads: int
    ) -> None:
        self.collator, self._process, self._stop = collator, os.getpid(), threading.Event()
        self._decoders, self._ahead = Threads(threads, "decode", self._stop), threads + 2
        self._memory, self._disk = Recycler(self._ahead), Disk(catalog.files)
        step = schedule.position.step
        self._fetcher = Fetcher(catalog, cache, self._stop, is_resumed=step > 0 and not schedule.is_scattered)
        self.fetched = self._fetcher.batches(locate(catalog, schedule.windows(), self._stop), len(schedule) - step)
        atexit.register(self.close)

    @property
    def is_closed(self) -> bool:
        return self._stop.is_set()

    @property
    def is_forked(self) -> bool:
        """A fork copies the reader, but not its threads."""
        return self._process != os.getpid()

    def batches(self) -> Generator[Batch]:
        """What is fetched, decoded by threads. Each wait for a batch lets one more thread work at the same time."""
        pending: deque[tuple[Future[Batch], int]] = deque()
        size, fewest = 0, 2
        for batch in self.fetched:
            its_size = 4 * len(self.collator.columns.audio) * math.prod(self.collator.shape(batch.addresses))
            pending.append((self._decoders.submit(self._decode, batch), its_size))
            size += its_size
            while len(pending) > self._ahead or (len(pending) > fewest and size > _DECODED_BYTES):
                size -= pending[0][1]
                fewest += not pending[0][0].done()
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()

    def close(self) -> None:
        if not self.is_closed and not self.is_forked:
            atexit.unregister(self.close)
            self._fetcher.close()
            self._decoders.close()
            self._disk.close()

    def _decode(self, batch: PendingBatch) -> Batch:
        return self.collator(batch.addresses, batch.wait(), self._memory.empty, self._disk)
