"""A table that lies in a temporary file, and is read a page at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .batches import python_rows
from .overflow import OverflowList

_PAGE_SIZE = 1 << 20
_WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class PagedTable:
    """It has its schema once a part has been appended. Pickled, it takes all its pages along, compressed."""

    schema: pa.Schema

    def __init__(self, parts: Iterable[pa.Table] = (), page_size: int = _PAGE_SIZE) -> None:
        self.edges = [0]  # each page's first row, and then the length
        self._page_size = page_size
        self._pages = OverflowList()
        for part in parts:
            self.append(part)

    def __len__(self) -> int:
        return self.edges[-1]

    def append(self, part: pa.Table) -> None:
        self.schema = part.schema
        step = max(1, len(part) * self._page_size // max(1, part.nbytes))
        for first in range(0, len(part), step):
            page, out = part.slice(first, step).combine_chunks(), pa.BufferOutputStream()
            with pa.ipc.new_stream(out, page.schema, options=_WRITING) as writer:
                writer.write_table(page)
            self._pages.append(memoryview(out.getvalue()))
            self.edges.append(len(self) + len(page))

    def page(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        fields = sorted({self.schema.names.index(name) for name in columns or ()})
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        page = pa.ipc.open_stream(self._pages[number], options=options).read_all()
        return page.select(columns) if columns else page

    def parts(
        self, columns: Sequence[str] | None = None, first: int = 0, last: int | None = None
    ) -> Iterator[pa.Table]:
        """The rows from `first` up to `last`, in order. A result must not depend on where one part ends."""
        last = len(self) if last is None else min(last, len(self))
        for number in range(bisect_right(self.edges, first) - 1, bisect_left(self.edges, last)):
            start, end = self.edges[number : number + 2]
            page, rows = self.page(number, columns), np.arange(max(first, start), min(last, end)) - start
            yield page if len(rows) == len(page) else page.take(rows)  # a slice would be pickled with its whole page

    def read(self, columns: Sequence[str] | None = None, first: int = 0, last: int | None = None) -> pa.Table:
        return pa.concat_tables(self.parts(columns, first, last))

    def column(self, name: str, first: int = 0, last: int | None = None) -> pa.ChunkedArray:
        return self.read([name], first, last)[name]

    def values(self, *columns: str) -> Iterator[Any]:
        """A tuple for each row."""
        for part in self.parts(columns):
            yield from python_rows(*part.columns)

    def take(self, rows: np.ndarray) -> pa.Table:
        """Quick where they lie on few pages."""
        order = np.argsort(rows)
        numbers, starts = np.unique(np.searchsorted(self.edges, rows[order], "right") - 1, return_index=True)
        wanted = zip(numbers.tolist(), np.split(rows[order], starts[1:]), strict=True)
        parts = [self.page(number).take(its_rows - self.edges[number]) for number, its_rows in wanted]
        return pa.concat_tables(parts).take(np.argsort(order))
