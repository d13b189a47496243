"""How long each utterance is: two bytes apiece, in stored order. It is all that a rank holds for other ranks' rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from ...core.errors import DataError
from ...core.format import CHECKSUM, FRAMES, OFFSET, RATE, SIZE
from ..plan import TICKS
from ..threads import side_by_side
from .components import Component
from .splits import StoredSplit, resampled_length

ADDRESS_COLUMNS = FRAMES, OFFSET, SIZE, CHECKSUM
HELD_ROWS = 1 << 19  # up to so many, addresses are read once and kept


class ShardFile(NamedTuple):
    component: Component
    stored: StoredSplit
    number: int
    name: str


class Group(NamedTuple):
    """Rows that are read from a table together."""

    component: int
    stored: StoredSplit
    number: int  # in that table
    rows: range  # in the catalog
    first_shard: int  # the split's, in `Catalog.files`


class Catalog:
    def __init__(self, components: list[Component], rate: int, min_duration: float | None, max_duration: float | None):
        self.components, self.rate = components, rate
        self.durations = min_duration or 0, np.inf if max_duration is None else max_duration
        self.files: list[ShardFile] = []
        self.groups: list[Group] = []
        self.rows: list[range] = []  # of each component
        self._number_rows()
        # A disk is soon read by two, and each reader takes several megabytes.
        self.readers = 2 if all(group.stored.folder.is_local for group in self.groups) else 16
        self.held: dict[range, dict[str, np.ndarray]] = {}
        self.lengths = np.empty(self.rows[-1].stop, np.uint16)  # in ticks; 0 for a row that is left out
        self.fingerprints = self._read_lengths()  # of each component's rows, wherever and however they are stored
        pa.default_memory_pool().release_unused()  # or Arrow keeps 75 MB for threads that are gone

        self.histogram = np.zeros(int(self.lengths.max()) + 1, np.int64)
        for group in self.groups:
            counts = np.bincount(self.lengths[group.rows.start : group.rows.stop])
            self.histogram[1 : len(counts)] += counts[1:]
        for component, rows in zip(components, self.rows, strict=True):
            if not self.lengths[rows.start : rows.stop].any():
                raise DataError(
                    f"{component.entry.label}: none of the {len(rows)} utterances in {component.splits[0].folder} "
                    f"lasts from {self.durations[0]:g} to {self.durations[1]:g} s. "
                    "Widen `min_duration` and `max_duration`."
                )

    def ticks(self, frames: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Rounded up, so that a batch that fits in ticks fits in samples."""
        is_stored_rate = len(rates) == 1 and rates[0] == self.rate
        samples = frames if is_stored_rate else resampled_length(frames, rates.astype(np.int64), self.rate)
        ticks = np.maximum((samples * TICKS + (self.rate - 1)) // self.rate, 1)
        if self.durations != (0, np.inf):
            ticks[(frames / rates < self.durations[0]) | (frames / rates > self.durations[1])] = 0
        return ticks

    def refuse_change(self) -> None:
        splits = [stored for component in self.components for stored in component.splits]
        list(side_by_side(StoredSplit.refuse_change, splits, self.readers))

    def _number_rows(self) -> None:
        end = 0
        for number, component in enumerate(self.components):
            first = end
            for stored in component.splits:
                for group, rows in enumerate(stored.groups.rows):
                    self.groups.append(
                        Group(number, stored, group, range(end, end := end + len(rows)), len(self.files))
                    )
                self.files += (
                    ShardFile(component, stored, n, shard.name) for n, shard in enumerate(stored.split.shards)
                )
            self.rows.append(range(first, end))

    def _read_lengths(self) -> list[str]:
        digests, seconds = [xxhash.xxh3_64() for _ in self.components], dict[StoredSplit, float]()
        read = side_by_side(self._read_group, self.groups, self.readers)
        for group, (ticks, its_seconds, first_id) in zip(self.groups, read, strict=True):
            if ticks.itemsize > self.lengths.itemsize:
                self.lengths = self.lengths.astype(ticks.dtype)
            self.lengths[group.rows.start : group.rows.stop] = ticks
            digests[group.component].update(first_id.encode() + ticks.astype("<u2").tobytes())
            seconds[group.stored] = seconds.get(group.stored, 0) + its_seconds
        for stored, total in seconds.items():
            if abs(total - stored.split.seconds) > 0.01 + total / 1e9:  # other damage comes to light on reading
                raise stored.damage()
        return [digest.hexdigest() for digest in digests]

    def _read_group(self, group: Group) -> tuple[np.ndarray, float, str]:
        is_held = len(self.lengths) <= HELD_ROWS
        columns = [*(ADDRESS_COLUMNS if is_held else [FRAMES]), *([] if group.number else ["id"])]
        values = group.stored.read(group.number, columns)
        if is_held:
            self.held[group.rows] = values
        ticks, seconds = self.ticks(values[FRAMES], values[RATE]), float((values[FRAMES] / values[RATE]).sum())
        return (
            ticks.astype(np.uint32 if ticks.max(initial=0) >> 16 else np.uint16),
            seconds,
            "".join(values.get("id", "")),
        )
