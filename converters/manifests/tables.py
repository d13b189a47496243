"""The tables of an output folder's splits, in the two orders that manifests need."""

from ...loaders.core.errors import DamageError, MissingFileError
from ...loaders.core.format import Index
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table


class Tables:
    def __init__(self, index: Index, out: Folder, new: dict[str, Table]) -> None:
        """Those that are not `new` are read from `out` when they are first needed."""
        self._index = index
        self._out = out
        self._stored = dict(new)
        self._sorted: dict[str, Table] = {}

    def stored(self, split: str) -> Table:
        if split not in self._stored:
            try:
                self._stored[split] = Table(self._index.table_parts(self._out, split))
            except DamageError, MissingFileError:
                raise DamageError(
                    f"{self._out.locate(self._index.splits[split].table.name)}: is missing or damaged, and the "
                    f"manifests need it. Copy it again, add the split {split} to this command, or choose a new OUT."
                ) from None
        return self._stored[split]

    def by_id(self, split: str) -> Table:
        if not self._index.splits[split].shards:  # only shards are shuffled
            return self.stored(split)
        if split not in self._sorted:
            self._sorted[split] = self.stored(split).sorted("id")
        return self._sorted[split]
