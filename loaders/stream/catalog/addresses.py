"""Where a rank's own utterances lie, and their annotations. They are looked up for many windows at once."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...core.format import CHECKSUM, FRAMES, OFFSET, RATE, SIZE
from ...core.workers.ahead import in_groups
from ..threads import side_by_side
from .catalog import ADDRESS_COLUMNS, Catalog, Group
from .splits import resampled_length

_FEWEST_ROWS = 1 << 18  # in one look-up, which reads most of the table however few it wants
_MOST_LOOK_UPS = 128  # in an epoch of one rank. More ranks share them


class Address(NamedTuple):
    shard: int  # an index into `Catalog.files`
    offset: int
    size: int
    checksum: int
    length: int  # in samples, at the stream's rate
    annotations: dict[str, Any] | None = None  # the columns that are only in the table


class Window(NamedTuple):
    batches: list[list[int]]  # of rows
    addresses: dict[int, Address]  # by row, in stored order


class _Found(NamedTuple):
    """Some rows of one group, in stored order."""

    rows: np.ndarray
    numbers: list[np.ndarray]  # those of an `Address`
    annotations: pa.Table | None

    def addresses(self, rows: np.ndarray) -> Iterator[Address]:
        places = self.rows.searchsorted(rows)
        annotations = repeat(None) if self.annotations is None else _take(self.annotations, places).to_pylist()
        return map(Address, *(column[places].tolist() for column in self.numbers), annotations, strict=False)


def locate(catalog: Catalog, windows: Iterator[list[np.ndarray]], stop: threading.Event) -> Iterator[Window]:
    """The first window is looked up by itself, for a quick start."""
    if not (first := next(windows, None)):
        return
    is_at_hand = catalog.held and not any(_annotations(catalog, group) for group in catalog.groups)
    count = 1 if is_at_hand else max(_FEWEST_ROWS, len(catalog.lengths) // _MOST_LOOK_UPS)
    edges = np.array([0, *(group.rows.stop for group in catalog.groups)])

    def look_up(number: int) -> _Found:
        if stop.is_set():
            raise CancelledError
        group = catalog.groups[number]
        return group.stored.folder.refetching(lambda: _find(catalog, group, wanted[number]))

    for some in chain([[first]], in_groups(windows, lambda window: sum(map(len, window)), count)):
        wanted = _by_group([batch for window in some for batch in window], edges)
        results = map(look_up, wanted) if is_at_hand else side_by_side(look_up, wanted, catalog.readers)
        found = dict(zip(wanted, results, strict=True))
        pa.default_memory_pool().release_unused()
        for window in some:
            addresses: dict[int, Address] = {}
            for number, rows in _by_group(window, edges).items():
                addresses.update(zip(rows.tolist(), found[number].addresses(rows), strict=True))
            yield Window([batch.tolist() for batch in window], addresses)
        del found


def _by_group(batches: list[np.ndarray], edges: np.ndarray) -> dict[int, np.ndarray]:
    rows = np.sort(np.concatenate(batches))
    return {n: rows[a:b] for n, (a, b) in enumerate(pairwise(rows.searchsorted(edges).tolist())) if a < b}


def _find(catalog: Catalog, group: Group, rows: np.ndarray) -> _Found:
    stored, within, annotated = group.stored, rows - group.rows.start, _annotations(catalog, group)
    held = catalog.held.get(group.rows)
    table = stored.read(group.span, [*(() if held else ADDRESS_COLUMNS), *annotated]) if annotated or not held else None
    values = held or stored.numbers(table, ADDRESS_COLUMNS)
    frames, offsets, sizes, checksums = (values[column][within] for column in (FRAMES, OFFSET, SIZE, CHECKSUM))
    rates = values[RATE].take(within, mode="clip").astype(np.int64)
    shards = stored.shard_ends.searchsorted(group.span.start + within, "right")
    is_inside = (offsets >= 0) & (sizes > 0) & (offsets + sizes <= stored.shard_sizes[shards])
    if not is_inside.all() or (catalog.selection.ticks(frames, rates) != catalog.lengths[rows]).any():
        raise stored.damage()
    lengths = resampled_length(frames, rates, catalog.selection.rate)
    numbers = [group.first_shard + shards, offsets, sizes, checksums, lengths]
    return _Found(rows, numbers, _take(table.select(annotated), within) if table and annotated else None)


def _annotations(catalog: Catalog, group: Group) -> list[str]:
    return [name for name in group.stored.index.annotations if name in catalog.columns]


def _take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Given an array of NumPy, it would import pandas."""
    return table.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
