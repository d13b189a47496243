"""Where a rank's own utterances lie. In a large table they are looked up for many windows at once, and not kept."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import chain
from typing import NamedTuple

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


_ADDRESS = np.dtype(list(zip(Address._fields, ("i4", "i8", "u4", "u8", "u4"), strict=True)))


class Window(NamedTuple):
    batches: list[list[int]]  # of rows
    addresses: dict[int, Address]  # by row, in stored order


def locate(catalog: Catalog, windows: Iterator[list[np.ndarray]], stop: threading.Event) -> Iterator[Window]:
    """The first window is looked up by itself, for a quick start."""
    if not (first := next(windows, None)):
        return
    count = 1 if catalog.held else max(_FEWEST_ROWS, len(catalog.lengths) // _MOST_LOOK_UPS)
    for some in chain([[first]], in_groups(windows, lambda window: sum(map(len, window)), count)):
        rows = np.sort(np.concatenate([batch for window in some for batch in window]))
        found = _look_up(catalog, rows, stop)
        for window in some:
            own = np.sort(np.concatenate(window))
            addresses = map(Address._make, found[rows.searchsorted(own)].tolist())
            yield Window([batch.tolist() for batch in window], dict(zip(own.tolist(), addresses, strict=True)))
        del rows, found


def _look_up(catalog: Catalog, rows: np.ndarray, stop: threading.Event) -> np.ndarray:
    found = np.empty(len(rows), _ADDRESS)
    ends = rows.searchsorted([group.rows.stop for group in catalog.groups]).tolist()
    parts = [(group, slice(a, b)) for group, a, b in zip(catalog.groups, [0, *ends], ends, strict=False) if a < b]

    def fill(part: tuple[Group, slice]) -> None:
        if stop.is_set():
            raise CancelledError
        group, which = part
        group.stored.folder.refetching(partial(_fill, found[which], catalog, group, rows[which]))

    list(map(fill, parts) if catalog.held else side_by_side(fill, parts, catalog.readers))
    pa.default_memory_pool().release_unused()
    return found


def _fill(found: np.ndarray, catalog: Catalog, group: Group, rows: np.ndarray) -> None:
    stored, within = group.stored, rows - group.rows.start
    values = catalog.held.get(group.rows) or stored.read(group.number, ADDRESS_COLUMNS)
    frames, offsets, sizes = (values[column][within] for column in (FRAMES, OFFSET, SIZE))
    rates = values[RATE].take(within, mode="clip").astype(np.int64)  # it is one value if the split has one rate
    shards = stored.shard_ends.searchsorted(stored.groups.rows[group.number].start + within, "right")
    is_inside = (offsets >= 0) & (sizes > 0) & (offsets + sizes <= stored.shard_sizes[shards])
    if not is_inside.all() or (catalog.ticks(frames, rates) != catalog.lengths[rows]).any():
        raise stored.damage()
    found["shard"], found["offset"], found["size"] = group.first_shard + shards, offsets, sizes
    found["checksum"], found["length"] = values[CHECKSUM][within], resampled_length(frames, rates, catalog.rate)
