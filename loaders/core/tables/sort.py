"""Sorting more rows than memory should hold: runs are sorted as they fill, and merged as they are read."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import pyarrow as pa

from .paged import PagedTable

_RUN_SIZE = 4 << 20
_PAGES_PER_RUN = 32  # a merge holds up to a page of each run


class Sorter:
    """Rows that tie on the first key are held together, and those that tie on all come in no set order."""

    def __init__(self, *keys: str) -> None:
        self._keys = keys
        self._runs = PagedTable(page_size=_RUN_SIZE // _PAGES_PER_RUN)
        self._held: list[pa.Table] = []
        self._held_size = 0

    def add(self, part: pa.Table) -> None:
        self._held.append(part)
        self._held_size += part.nbytes
        if self._held_size >= _RUN_SIZE:
            self._runs.append(self._sorted(self._held))
            self._held, self._held_size = [], 0

    def parts(self) -> Iterator[pa.Table]:
        """Pages are read in the order of their first keys, so no row to come precedes the next page's first."""
        key, held = self._keys[0], self._held
        pages = sorted((self._runs.page(n, [key])[key][0].as_py(), n) for n in range(len(self._runs.edges) - 1))
        step = max(_PAGES_PER_RUN, len(pages) // _PAGES_PER_RUN)
        for position, (first, number) in enumerate(pages):
            if position and position % step == 0:
                rows = self._sorted(held)
                if count := bisect_left(rows[key], first, key=lambda value: value.as_py()):
                    yield rows[:count]
                held = [rows[count:]]
            held = [*held, self._runs.page(number)]
        if held:
            yield self._sorted(held)

    def _sorted(self, parts: list[pa.Table]) -> pa.Table:
        return pa.concat_tables(parts).combine_chunks().sort_by([(key, "ascending") for key in self._keys])


def sort(parts: Iterable[pa.Table], *keys: str) -> Iterator[pa.Table]:
    sorter = Sorter(*keys)
    for part in parts:
        sorter.add(part)
    return sorter.parts()
