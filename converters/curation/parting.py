"""Choosing the values that a holdout gets. There may be one for each utterance, so they stay in arrays."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.corpus import Note
from ...loaders.core.errors import DataError
from ...loaders.core.format import Split
from ...loaders.core.prepare import Account, shuffle_key
from ...loaders.core.tables import Table, quoted

_FREE = -1


class Holdouts(NamedTuple):
    """Those of one conversion."""

    sizes: dict[str, str]  # by split, such as 2% or 10h
    by: str


class Parting:
    """Each value of the rows is on a side: 0 for `origin`, and then one for each holdout."""

    def __init__(self, rows: Table, origin: str, holdouts: Holdouts, homes: Mapping[str, pa.ChunkedArray]) -> None:
        """`homes` has the values that splits have already."""
        self._rows, self._names, (self._sizes, self._by) = rows, [origin, *holdouts.sizes], holdouts
        query = f"SELECT {quoted(self._by)}, round(sum(duration), 6) AS _seconds FROM rows GROUP BY 1"
        self._groups = rows.select(query).sorted(quoted(self._by))
        self._values, self._seconds = self._groups.column(self._by), self._groups.column("_seconds").to_numpy()
        if self._values.null_count or self._values[0].as_py() == "":
            raise DataError(
                f"Some utterances have no {self._by}, so it cannot part them. "
                "Give them one, or leave them out with --where."
            )
        self._sides = np.full(len(self._values), _FREE)
        for name, values in homes.items():
            is_there = np.asarray(pc.is_in(self._values, values))
            self._sides[is_there] = self._names.index(name) if name in self._names else 0

    def fill(self, old: Mapping[str, Split], seed: int, account: Account) -> None:
        """Brings each holdout to its size with values that no split has."""
        before = [old[name].seconds if name in old else 0.0 for name in self._names]
        total, order = sum(before) + self._seconds.sum(), self._shuffled(seed)
        choices = np.count_nonzero(self._sides == _FREE)
        for side, (name, size) in enumerate(self._sizes.items(), 1):
            target = float(size[:-1]) * (total / 100 if size.endswith("%") else 3600)
            seconds, free = before[side] + self._seconds[self._sides == side].sum(), order[self._sides[order] == _FREE]
            for number in free:
                if seconds + self._seconds[number] / 2 <= target:  # it brings the split nearer to its size
                    self._sides[number], seconds = side, seconds + self._seconds[number]
            if not seconds and len(free):
                shortest = free[self._seconds[free].argmin()]
                self._sides[shortest], seconds = side, self._seconds[shortest]
            reached = f"{name} has {seconds / 3600:,.3f} h, {seconds / total:.1%} (asked for: {size})"
            account.record(Note(f"held out by {self._by}", reached, None))
        self._sides[self._sides == _FREE] = 0
        if not all(seconds or side in self._sides for side, seconds in enumerate(before)):
            raise DataError(
                f"The holdouts would leave a split empty, since {self._names[0]} has {total / 3600:,.3f} h and "
                f"{choices:,} values of {self._by} that no other split has. "
                "Hold out less, or choose another column with --by."
            )

    def splits(self) -> dict[str, Table]:
        """Those that get any rows."""
        sides = Table([pa.table({self._by: self._values, "_side": self._sides})])
        placed = self._rows.select(f"SELECT rows.*, _side FROM rows JOIN sides USING ({quoted(self._by)})", sides=sides)
        query = "SELECT * EXCLUDE (_side) FROM rows WHERE _side = %d ORDER BY id"
        return {name: rows for side, name in enumerate(self._names) if (rows := placed.select(query % side))}

    def _shuffled(self, seed: int) -> np.ndarray:
        values = chain.from_iterable(self._groups.values(self._by))
        return np.fromiter((shuffle_key(f"{self._by} {value}", seed) for value in values), np.uint64).argsort(
            stable=True
        )
