"""One split of one dataset, and the numbers in its table."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import DamageError, DataError
from ...core.format import OFFSET, RATE, Index, RowGroups, as_array, damaged_table
from ...core.storage import Folder


class StoredSplit:
    def __init__(self, folder: Folder, index: Index, name: str) -> None:
        self.folder, self.index, self.name, self.split = folder, index, name, index.splits[name]
        self.groups = folder.refetching(lambda: RowGroups(folder, self.split))
        self.shard_ends = np.cumsum([shard.utterances for shard in self.split.shards])
        self.shard_sizes = np.array([shard.size for shard in self.split.shards])

    def read(self, group: int, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """These columns and the sampling rates. Of `id`, only the first row's."""
        rates = self.split.sampling_rates
        table = self.groups.read(group, [*columns, RATE] if len(rates) > 1 else columns)
        if any(column.null_count for column in table.columns):
            raise self.damage()
        values = {name: as_array(table[name]) for name in table.column_names if name != "id"}
        if not np.isin(values.setdefault(RATE, np.array(rates)), rates).all():
            raise self.damage()
        return values | ({"id": np.array(table["id"][:1].to_pylist())} if "id" in columns else {})

    def utterance_id(self, shard: int, offset: int) -> str:
        """Looked up only to name damage, which spares every rank from holding the ids."""
        end = int(self.shard_ends[shard])
        first = end - self.split.shards[shard].utterances
        for group, rows in enumerate(self.groups.rows):
            if first < rows.stop and rows.start < end:
                table = self.groups.read(group, ["id", OFFSET]).slice(max(0, first - rows.start))
                if len(found := np.flatnonzero(as_array(table[OFFSET]) == offset)):
                    return table["id"][int(found[0])].as_py()
        return f"at byte {offset}"

    def damage(self) -> DamageError:
        return damaged_table(self.folder, self.split.table)

    def refuse_change(self) -> None:
        """What looks like damage may be another conversion's work."""
        try:
            is_same = Index.read(self.folder).splits.get(self.name) == self.split
        except DataError:
            is_same = False
        if not is_same:
            raise DataError(
                f"{self.folder}: the dataset has changed since this stream opened it. Open the stream again, "
                "once `convert` has finished. To keep a run going, write new versions to another folder."
            ) from None


def resampled_length[Count: (int, np.ndarray)](frames: Count, rate: Count, new_rate: int) -> Count:
    return (2 * frames * new_rate + rate) // (2 * rate)
