"""A size-limited copy of samples on a local disk, which any number of ranks and jobs can share.

A file mirrors a few megabytes of one shard, with holes where nothing was fetched. A sample counts as present only if
its checksum passes, so a half-written file, a kill or an eviction can cost a fetch but never give wrong data.
"""

import fcntl
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby

from ...core.format import is_intact
from ...core.storage import explain
from ..catalog import Address, ShardFile

log = logging.getLogger(__name__)

_CELL_BYTES = 4 << 20
_CELL_NAME = re.compile(r"[0-9a-f]{16}-\d+-\d+\.samples")
_USAGE = "speechshards.usage"  # the lock, and the total size of the files


class Cache:
    """When full it evicts other data, oldest first, and never its own: in a shuffled epoch no sample is likelier."""

    def __init__(self, path: str, limit: int, files: list[ShardFile]) -> None:
        self._path, self._limit = path, limit
        self._own = tuple({file.stored.identity for file in files})
        self._is_full = False
        try:
            os.makedirs(path, exist_ok=True)
        except OSError as error:
            raise explain(error, path) from None

    def read(self, file: ShardFile, addresses: list[Address]) -> dict[int, bytes | memoryview]:
        found: dict[int, bytes | memoryview] = {}
        for path, start, group in self._cells(file, addresses):
            with suppress(OSError), open(path, "rb", buffering=0) as cell:
                for address in group:
                    data = os.pread(cell.fileno(), address.size, address.offset - start)
                    if is_intact(data, address.size, address.checksum):
                        found[address.offset] = data
        return found

    def write(self, file: ShardFile, addresses: list[Address], samples: Mapping[int, bytes | memoryview]) -> None:
        try:
            for path, start, group in self._cells(file, addresses):
                if (descriptor := self._reserve(path, group[-1].offset + group[-1].size - start)) is not None:
                    with open(descriptor, "wb", buffering=0):
                        for address in group:
                            os.pwrite(descriptor, samples[address.offset], address.offset - start)
        except OSError as error:
            if not self._is_full:
                log.warning(f"{self._path}: cannot add to the cache ({error.strerror}). Reading on without that.")
            self._is_full = True

    def _cells(self, file: ShardFile, addresses: list[Address]) -> Iterator[tuple[str, int, list[Address]]]:
        for cell, group in groupby(addresses, lambda address: address.offset // _CELL_BYTES):
            name = f"{file.stored.identity}-{file.number}-{cell}.samples"
            yield os.path.join(self._path, name), cell * _CELL_BYTES, list(group)

    def _reserve(self, path: str, size: int) -> int | None:
        """The file, open and at least `size` long, if the limit allows."""
        with open(os.open(os.path.join(self._path, _USAGE), os.O_RDWR | os.O_CREAT, 0o666), "r+b", 0) as usage:
            fcntl.flock(usage, fcntl.LOCK_EX)  # the system lifts it if we are killed
            try:
                growth = size - (os.path.getsize(path) if os.path.exists(path) else 0)
                if growth <= 0:
                    return os.open(path, os.O_WRONLY)
                used = int(text) if (text := usage.read()).isdigit() else self._limit
                if used + growth > self._limit and not self._is_full:
                    used = self._evict(growth)
                    self._is_full = used + growth > self._limit
                fits = used + growth <= self._limit
                # Counted first: after a kill the total may be too high, which the next eviction mends.
                os.pwrite(usage.fileno(), b"%020d" % (used + growth * fits), 0)
                if not fits:
                    return None
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
                os.ftruncate(descriptor, size)
                return descriptor
            finally:
                fcntl.flock(usage, fcntl.LOCK_UN)  # closing is not enough if a fork has copied the descriptor

    def _evict(self, needed: int) -> int:
        """Returns the bytes still in use. It frees a tenth of the limit besides, because listing is slow."""
        cells = [(entry.stat(), entry) for entry in os.scandir(self._path) if _CELL_NAME.fullmatch(entry.name)]
        used = sum(status.st_size for status, _ in cells)
        if used + needed > self._limit:
            for status, entry in sorted(cells, key=lambda cell: cell[0].st_mtime):
                if used + needed > 0.9 * self._limit and not entry.name.startswith(self._own):
                    os.unlink(entry.path)
                    used -= status.st_size
        return used
