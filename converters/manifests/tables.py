"""The tables of an output folder's splits, in the two orders that manifests need."""

from collections.abc import Iterator

import pyarrow as pa

from ...loaders.core.errors import DamageError, MissingFileError
from ...loaders.core.format import Index, read_parts
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table


class Tables:
    def __init__(self, index: Index, out: Folder, staged: Folder) -> None:
        """Each is read when it is first needed: from `staged` if it is new, and else from `out`."""
        self._index, self._out, self._staged = index, out, staged
        self._stored: dict[str, Table] = {}
        self._sorted: dict[str, Table] = {}

    def stored(self, split: str) -> Table:
        if split not in self._stored:
            self._stored[split] = Table(self._parts(split))
        return self._stored[split]

    def by_id(self, split: str) -> Table:
        if split not in self._sorted:
            self._sorted[split] = self.stored(split).sorted("id")
        return self._sorted[split]

    def _parts(self, split: str) -> Iterator[pa.Table]:
        for table in self._index.splits[split].tables:
            try:
                yield from read_parts(self._staged if self._staged.stat(table.name) else self._out, table)
            except DamageError, MissingFileError:
                raise DamageError(
                    f"{self._out.locate(table.name)}: is missing or damaged, and the manifests need it. "
                    f"Copy it again, add the split {split} to this command, or choose a new OUT."
                ) from None
