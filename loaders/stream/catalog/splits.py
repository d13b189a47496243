"""One split of one dataset, as it was when the stream opened it. It may since have gained rows and columns."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ...core.digest import digest
from ...core.errors import DamageError, DataError, MissingFileError
from ...core.format import FRAMES, OFFSET, RATE, Index, RowGroups, ShardFolder, Split, as_array, damaged_table
from ...core.storage import Folder
from ...core.storage.retries import patience


class StoredSplit:
    def __init__(self, folder: Folder, index: Index, name: str, home: ShardFolder, retry_seconds: float | None) -> None:
        self.folder, self.index, self.name, self.split = folder, index, name, index.splits[name]
        self.table, self._retry_seconds = folder.refetching(lambda: RowGroups(folder, self.split.tables)), retry_seconds
        self.home = home  # of its shards, which may be other people's tars
        self.identity = digest(self.split.content, self.split.shards[0])[:16]  # it outlasts annotations and appends
        self.first_count = self.split.tables[self.split.table]  # before any append
        self.spans = self.table.spans  # of rows that are best read together
        self.shard_ends = np.cumsum([shard.utterances for shard in self.split.shards])
        self.shard_sizes = np.array([shard.size for shard in self.split.shards])

    def read(self, rows: range, columns: Sequence[str]) -> pa.Table:
        """With the sampling rates, where those differ."""
        needs_check = not {"id", FRAMES}.issuperset(columns)  # the split's seconds vouch for the lengths
        columns = list(dict.fromkeys([*columns, RATE] if len(self.split.sampling_rates) > 1 else columns))
        table, split = self.table, None
        while True:
            try:
                if split:
                    table = self.table = RowGroups(self.folder, split.tables)
                return table.read(rows, columns, needs_check)
            except DamageError, MissingFileError:
                tried = split.tables if split else table.tables
                if (split := self.present_split(patience(self._retry_seconds))).tables == tried:
                    raise

    def numbers(self, rows: pa.Table, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """These columns of what was read, and the sampling rates: one for all rows, if the split has only one."""
        names, rates = [*columns, *{RATE}.intersection(rows.column_names)], self.split.sampling_rates
        if any(rows[name].null_count for name in names):
            raise self.damage()
        values = {RATE: np.array(rates)} | {name: as_array(rows[name]) for name in names}
        if not np.isin(values[RATE], rates).all():
            raise self.damage()
        return values

    def utterance_id(self, shard: int, offset: int) -> str:
        """Looked up only to name damage, which spares every rank from holding the ids."""
        end = int(self.shard_ends[shard])
        rows = self.read(range(end - self.split.shards[shard].utterances, end), ["id", OFFSET])
        found = np.flatnonzero(as_array(rows[OFFSET]) == offset)
        return rows["id"][int(found[0])].as_py() if len(found) else f"at byte {offset}"

    def damage(self) -> DamageError:
        return damaged_table(self.folder, self.split.tables)

    def present_split(self, seconds: float = 0) -> Split:
        """What looks like damage may be a writer's work. That removes the index for a moment, so wait for it."""
        deadline, split = time.monotonic() + seconds, None
        while True:
            with suppress(DataError):
                split = Index.read(self.folder).splits.get(self.name)
                break
            if time.monotonic() >= deadline:
                break
            time.sleep(0.5)
        if split and split.shards[: len(self.split.shards)] == self.split.shards:
            return split
        raise DataError(
            f"{self.folder}: the dataset has changed since this stream opened it. Open the stream again, "
            "once the writing has finished. To keep a run going, write new versions to another folder."
        ) from None


def resampled_length[Count: (int, np.ndarray)](frames: Count, rate: Count, new_rate: int) -> Count:
    return (2 * frames * new_rate + rate) // (2 * rate)
