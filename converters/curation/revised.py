"""One split with the given values in it: what changes, and its new table and shards."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.digest import digest
from ...loaders.core.errors import DataError
from ...loaders.core.format import (
    CHECKSUM,
    GAIN,
    NUM_CHANNELS,
    OFFSET,
    SHARD,
    SIZE,
    TRAILER,
    Index,
    Shard,
    Sidecar,
    Split,
    as_array,
    read_parts,
    shard_spans,
    write_table,
)
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table
from ...loaders.core.workers import Deferred, Task, Workers
from .holdout import holdouts_in
from .matching import GIVEN, Matches
from .rewriting import Rewritten, rewrite
from .values import conformed, examples, same_values

OF_THE_AUDIO = ("duration", GAIN.name, NUM_CHANNELS.name)
_PART = 1 << 16


class RevisedSplit:
    def __init__(
        self, index: Index, folder: Folder, name: str, schema: pa.Schema, matches: Matches | None, subject: str
    ) -> None:
        self._index, self._folder, self._name, self._split = index, folder, name, index.splits[name]
        self._schema, self._matches, self._subject = schema, matches, subject
        given = matches.rows.schema.names if matches else []
        self._existing = [column for column in index.columns if column in given]
        self._in_tars = [column for column in self._existing if column not in index.annotations]
        self.changed = 0
        self.shards: list[Shard] = []  # those that must be written again

    def find_changes(self, overwrite: bool) -> int:
        """Raises for one that is not allowed."""
        stale, places = set(), [SHARD] if self._split.shards else []
        for _, old, new in self._parts(["id", *self._existing, *places]) if self._existing else ():
            differs = {name: ~same_values(old[name].cast(new[name].type), new[name]) for name in self._existing}
            for name, rows in differs.items():
                lost = rows if name in self._in_tars else rows & np.asarray(old[name].is_valid())
                if lost.any() and (objection := self._objection(name, overwrite)):
                    ids = examples(old["id"].filter(lost))
                    raise DataError(f"{self._subject}: would change {name} of {ids}. {objection}.")
                if name in self._in_tars and places:
                    stale.update(as_array(old[SHARD])[rows].tolist())
            self.changed += int(np.any(list(differs.values()), axis=0).sum())
        self.shards = [self._split.shards[number] for number in sorted(stale)]
        return self.changed

    def write(self, staged: Folder, workers: Workers) -> Split:
        rewritten = self._rewrite(staged, workers) if self.shards else {}
        tables = [
            write_table((rows for _, rows in parts), staged, table.name)
            for table, parts in groupby(self._with_places(rewritten), itemgetter(0))
        ]
        shards = [_renewed(shard, rewritten[shard]) if shard in rewritten else shard for shard in self._split.shards]
        return replace(self._split.with_tables(tables), shards=shards, curated=True)

    def _objection(self, column: str, overwrite: bool) -> str | None:
        if column in OF_THE_AUDIO:
            return "It follows from the audio: remove it"
        if any(column == each.by for each in holdouts_in(self._index)):
            return "The holdouts go by it, so a value could end up in two splits. Give it another name"
        if self._split.tars is not None and column in self._in_tars:
            return "It comes from indexed tars, which are never written to. Rename it, or use `convert shards` first"
        return None if overwrite else "Add --overwrite for that"

    def _rewrite(self, staged: Folder, workers: Workers) -> dict[Shard, Rewritten]:
        columns = ["id", OFFSET, SIZE, CHECKSUM, *self._in_tars]
        rows = Table(new.select(columns) for *_, new in self._parts(columns))

        def call(shard: Shard, first: int, last: int) -> partial[Rewritten]:
            return partial(rewrite, self._folder, shard, rows.read(None, first, last), self._in_tars, staged)

        stale = set(self.shards)
        spans = (span for span in shard_spans(self._split.shards) if span[0] in stale)
        results = workers.run("Rewriting shards", [Task(Deferred(call, *span), span[0].size) for span in spans])
        return dict(zip(self.shards, results, strict=True))

    def _with_places(self, rewritten: dict[Shard, Rewritten]) -> Iterator[tuple[Sidecar, pa.Table]]:
        moved = [
            (a, b, rewritten[shard].places()) for shard, a, b in shard_spans(self._split.shards) if shard in rewritten
        ]
        first = 0
        for table, _, rows in self._parts(None):
            last = first + len(rows)
            for name in (OFFSET, SIZE, CHECKSUM) if moved else ():
                values = as_array(rows[name]).copy()
                for a, b, places in moved:
                    if (start := max(a, first)) < (end := min(b, last)):
                        values[start - first : end - first] = places[name][start - a : end - a]
                rows = rows.set_column(rows.column_names.index(name), name, [values])
            yield table, rows
            first = last

    def _parts(self, columns: list[str] | None) -> Iterator[tuple[Sidecar, pa.Table, pa.Table]]:
        """A table's rows as they are, and as they will be. Without `columns` that is all, the new ones included."""
        first = self._matches.first if self._matches else 0
        for table in self._split.tables:
            for old in read_parts(self._folder, table, columns, _PART):
                given = self._matches.read(first, first := first + len(old)) if self._matches else None
                fields = (field for field in self._schema if columns is None or field.name in columns)
                new = {field.name: self._merged(field, old, given) for field in fields}
                others = {name: old[name] for name in old.column_names if name not in new}
                yield table, old, pa.Table.from_pydict(new | others)

    def _merged(self, field: pa.Field, old: pa.Table, given: pa.Table | None) -> pa.ChunkedArray:
        there = old[field.name].cast(field.type) if field.name in old.column_names else pa.nulls(len(old), field.type)
        if given is None or field.name not in given.column_names:
            return there
        values = conformed(given[field.name], field, self._subject)
        if field.name not in old.column_names:
            return values
        # A table that mends several columns has gaps, and those must not erase transcripts.
        is_given = values.is_valid() if field.name in self._in_tars else given[GIVEN]
        return pc.if_else(is_given, values, there)


def _renewed(shard: Shard, rewritten: Rewritten) -> Shard:
    return replace(
        shard, size=int(rewritten.sizes.sum()) + len(TRAILER), version=digest(rewritten.checksums.tobytes())[:16]
    )
