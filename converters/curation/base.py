"""The splits of an output folder that a conversion leaves in place or, with `--append`, adds to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...loaders.core.corpus import About, AttributionOptions, Source
from ...loaders.core.format import Append, Index, Sidecar, Split, write_table
from ...loaders.core.storage import Folder
from ..request import Request


class Base:
    def __init__(self, folder: Folder, index: Index | None, staying: Iterable[str]) -> None:
        self.folder, self._index = folder, index
        self.splits = {name: index.splits[name] for name in staying if index}

    @cached_property
    def annotations(self) -> pa.Schema:
        """New rows get these columns too."""
        if not (self._index and self._index.annotations and self.splits):
            return pa.schema([])
        return pa.schema(map(self._index.schema(self.folder, *self.splits).field, self._index.annotations))

    def in_tars(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema(field for field in schema if field.name not in self.annotations.names)

    def schema(self, new: pa.Schema) -> pa.Schema:
        return pa.schema([*self.in_tars(new), *self.annotations])

    def describe(self, source: Source[Any], request: Request) -> tuple[str, About, dict[str, Any]]:
        """The index's source, `About` and settings."""
        if not self._index or not (request.append or any(split.curated for split in self.splits.values())):
            return source.name, source.about, request.settings(source)
        return self._index.source, stricter(self._index.about, source.about), self._index.settings

    def shard_count(self, split: str) -> int:
        return len(self.splits[split].shards) if split in self.splits else 0

    def write_table(self, split: str, parts: Iterable[pa.Table], staged: Folder) -> Sidecar:
        """For new rows. In a split that is there, it is a further table with just the same columns."""
        parts = self._annotated(parts)
        if not (self._index and (old := self.splits.get(split))):
            return write_table(parts, staged, f"{split}/index.parquet")
        schema = self._index.table_schema(self.folder, split)
        parts = (part.select(schema.names).cast(schema) for part in parts)
        return write_table(parts, staged, f"{split}/index_{len(old.tables)}.parquet")

    def split_with(self, name: str, new: Split) -> Split:
        if not (old := self.splits.get(name)):
            return new
        return replace(
            old,
            utterances=old.utterances + new.utterances,
            seconds=round(old.seconds + new.seconds, 6),
            sampling_rates=sorted({*old.sampling_rates, *new.sampling_rates}),
            shards=old.shards + new.shards,
            appends=[*old.appends, Append(new.table, new.utterances)],
            channels=sorted({*old.channels, *new.channels}),
            remarks=None if old.remarks is None else dict(Counter(old.remarks) + Counter(new.remarks)),
            curated=True,
        )

    def _annotated(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for part in parts:
            for field in self.annotations:
                if field.name not in part.column_names:
                    part = part.append_column(field, pa.nulls(len(part), field.type))
            yield part


def stricter(old: About, new: About) -> About:
    """For the two together. What `old` says already is not said again."""
    told = [
        key
        for key in ("title", "description", "credit", "citation", "homepage")
        if getattr(new, key) in getattr(old, key)
    ]
    return AttributionOptions().attribute([old, replace(new, **{key: getattr(About, key) for key in told})], True)[0]
