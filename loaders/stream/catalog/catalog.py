"""How long each utterance is: two bytes apiece, in stored order. It is all that a rank holds for other ranks' rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from ...core.errors import DataError
from ...core.format import CHECKSUM, FRAMES, OFFSET, RATE, SIZE
from ...core.tables import Condition
from ..plan import count_lengths
from ..threads import side_by_side
from .components import Component
from .selection import Selection
from .splits import StoredSplit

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
    span: range  # in that table
    rows: range  # in the catalog
    first_shard: int  # the split's, in `Catalog.files`


class Catalog:
    def __init__(self, components: list[Component], selection: Selection, columns: Sequence[str]) -> None:
        """`columns` are those that batches hold."""
        self.components, self.selection, self.columns = components, selection, columns
        self.files: list[ShardFile] = []
        self.groups: list[Group] = []
        self.rows: list[range] = []  # of each component
        self.first_rows: dict[StoredSplit, int] = {}
        self._number_rows()
        # A disk is soon read by two, and each reader takes several megabytes.
        self.readers = 2 if all(stored.folder.is_local for stored in self.first_rows) else 16
        self.held: dict[range, dict[str, np.ndarray]] = {}
        self.lengths = np.empty(self.rows[-1].stop, np.uint16)  # in ticks; 0 for a row that is left out
        self._first_ids: dict[StoredSplit, str] = {}
        self._read_lengths()
        pa.default_memory_pool().release_unused()  # or Arrow keeps 75 MB for threads that are gone

        self.histogram = count_lengths(self.lengths)
        self.fingerprints = [self.fingerprint(component, component.counts) for component in components]
        for component, rows in zip(components, self.rows, strict=True):
            if not self.lengths[rows.start : rows.stop].any():
                raise DataError(
                    f"{component.entry.label}: none of the {len(rows)} utterances in {component.splits[0].folder} "
                    f"passes {selection.in_words(component)}. Loosen that."
                )

    def fingerprint(self, component: Component, counts: Sequence[int]) -> str:
        """Of the first so many rows of each split, and of which are kept, wherever and however they are stored."""
        digest = xxhash.xxh3_64()
        for stored, count in zip(component.splits, counts, strict=True):
            digest.update(self._first_ids[stored].encode())
            digest.update(self.lengths[self.first_rows[stored] :][:count].astype("<u2", copy=False).data)
        return digest.hexdigest()

    def refuse_change(self) -> None:
        list(side_by_side(StoredSplit.present_split, self.first_rows, self.readers))

    def _number_rows(self) -> None:
        end = 0
        for number, component in enumerate(self.components):
            first = end
            for stored in component.splits:
                self.first_rows[stored] = end
                for span in stored.spans:
                    rows = range(end, end := end + len(span))
                    self.groups.append(Group(number, stored, span, rows, len(self.files)))
                shards = enumerate(stored.split.shards)
                self.files += (ShardFile(component, stored, n, shard.name) for n, shard in shards)
            self.rows.append(range(first, end))

    def _read_lengths(self) -> None:
        conditions = list(side_by_side(self.selection.conditions, self.components, self.readers))
        read = side_by_side(lambda each: self._read_group(each, conditions[each.component]), self.groups, self.readers)
        seconds = dict.fromkeys(self.first_rows, 0.0)
        for group, (ticks, its_seconds) in zip(self.groups, read, strict=True):
            if ticks.itemsize > self.lengths.itemsize:
                self.lengths = self.lengths.astype(ticks.dtype)
            self.lengths[group.rows.start : group.rows.stop] = ticks
            seconds[group.stored] += its_seconds
        for stored, total in seconds.items():
            if abs(total - stored.split.seconds) > 0.01 + total / 1e9:  # other damage comes to light on reading
                raise stored.damage()

    def _read_group(self, group: Group, conditions: list[Condition]) -> tuple[np.ndarray, float]:
        stored, is_held = group.stored, len(self.lengths) <= HELD_ROWS
        numbers, others = ADDRESS_COLUMNS if is_held else [FRAMES], [] if group.span.start else ["id"]
        rows = stored.read(group.span, [*numbers, *others, *(name for each in conditions for name in each.columns)])
        values = stored.numbers(rows, numbers)
        if is_held:
            self.held[group.rows] = values
        if not group.span.start:
            self._first_ids[stored] = str(rows["id"][0])
        ticks = self.selection.ticks(values[FRAMES], values[RATE])
        for condition in conditions:
            ticks *= condition.mask(rows)
        seconds = float((values[FRAMES] / values[RATE]).sum())
        return ticks.astype(np.uint32 if ticks.max(initial=0) >> 16 else np.uint16), seconds
