"""Where each utterance lies and how long it is: 28 bytes apiece, in stored order."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from ..core.errors import DataError
from ..core.format import CHECKSUM, FRAMES, OFFSET, RATE, SIZE, TRAILER, as_array, damaged_table, read_columns
from .components import Component
from .threads import Threads

_COLUMNS = FRAMES, RATE, OFFSET, SIZE, CHECKSUM
_TABLES_AT_ONCE = 8


class ShardFile(NamedTuple):
    component: Component
    number: int
    name: str


class Address(NamedTuple):
    """One utterance."""

    shard: int  # an index into `Catalog.files`
    offset: int
    size: int
    checksum: int
    length: int  # in samples, at the stream's rate


class Catalog:
    def __init__(self, components: list[Component], rate: int, min_duration: float | None, max_duration: float | None):
        self.files = [ShardFile(s, n, shard.name) for s in components for n, shard in enumerate(s.split.shards)]
        total = sum(component.split.utterances for component in components)
        self._columns = [np.empty(total, kind) for kind in (np.int32, np.int64, np.uint32, np.uint64, np.int32)]
        self._count, self._digest = 0, xxhash.xxh3_64()
        self._rate, self._durations = rate, (min_duration or 0, np.inf if max_duration is None else max_duration)
        first_shard = 0
        for component, parts in zip(components, _open_tables(components), strict=True):
            self._add(component, parts, first_shard)
            first_shard += len(component.split.shards)
        if not self._count:
            raise DataError(
                f"{components[0].folder}: none of the {total} utterances lasts from {self._durations[0]:g} to "
                f"{self._durations[1]:g} s. Widen `min_duration` and `max_duration`."
            )
        self._columns = [column[: self._count] for column in self._columns]
        shards, _, self.sizes, _, self.lengths = self._columns
        self.shard_edges = np.searchsorted(shards, np.arange(len(self.files) + 1, dtype=np.int32))
        self.fingerprint = self._digest.hexdigest()  # of the samples and their shards, wherever they are kept
        del self._digest

    def addresses(self, rows: np.ndarray) -> list[Address]:
        return list(map(Address._make, zip(*(column[rows].tolist() for column in self._columns), strict=True)))

    def _add(self, component: Component, parts: Iterable[pa.Table], first_shard: int) -> None:
        split, row, stored_bytes, seconds = component.split, 0, 0, 0.0
        shard_ends = np.cumsum([shard.utterances for shard in split.shards])
        for part in parts:
            if any(column.null_count for column in part.columns):
                raise damaged_table(component.folder, split.table)
            frames, rates, offsets, sizes, checksums = (as_array(part[name]) for name in _COLUMNS)
            if row + len(part) > split.utterances or not np.isin(rates, split.sampling_rates).all():
                raise damaged_table(component.folder, split.table)
            shards = first_shard + np.searchsorted(shard_ends, np.arange(row, row + len(part)), side="right")
            lengths = resampled_length(frames.astype(np.int64), rates.astype(np.int64), self._rate)
            durations = frames / rates
            keep = (durations >= self._durations[0]) & (durations <= self._durations[1])
            end = self._count + int(keep.sum())
            for column, values in zip(self._columns, (shards, offsets, sizes, checksums, lengths), strict=True):
                column[self._count : end] = values[keep]
            self._digest.update(checksums.astype("<u8").tobytes())
            self._count, row = end, row + len(part)
            stored_bytes, seconds = stored_bytes + int(sizes.sum()), seconds + float(durations.sum())
        self._digest.update(shard_ends.astype("<u8").tobytes())
        # Wrong addresses and checksums come to light on reading. Wrong lengths could slip through a filter unread.
        expected_bytes = sum(shard.size - len(TRAILER) for shard in split.shards)
        if row != split.utterances or stored_bytes != expected_bytes or abs(seconds - split.seconds) > 0.01:
            raise damaged_table(component.folder, split.table)


def _open_tables(components: list[Component]) -> list[Iterator[pa.Table]]:
    """The parts of each table. The first ones are fetched side by side: that takes up to three round trips."""
    tables = [read_columns(component.folder, component.split.table, list(_COLUMNS)) for component in components]
    with closing(Threads(_TABLES_AT_ONCE, "open", threading.Event())) as threads:
        firsts: list[Future[list[pa.Table]]] = [threads.submit(list, islice(table, 1)) for table in tables]
        return [chain(first.result(), table) for first, table in zip(firsts, tables, strict=True)]


def resampled_length[Count: (int, np.ndarray)](frames: Count, rate: Count, new_rate: int) -> Count:
    return (2 * frames * new_rate + rate) // (2 * rate)
