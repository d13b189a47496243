"""The splits of an output folder that a conversion leaves in place or, with `--append`, adds to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...loaders.core.corpus import About, AttributionOptions, Source
from ...loaders.core.format import Index, Split
from ...loaders.core.storage import Folder
from ..request import Request


class Base:
    def __init__(self, folder: Folder, index: Index | None, staying: Iterable[str]) -> None:
        self.folder, self._index = folder, index
        self.splits = {name: index.splits[name] for name in staying if index}

    @cached_property
    def stored_schema(self) -> pa.Schema:
        assert self._index
        return self._index.schema(self.folder, *self.splits)

    @cached_property
    def annotations(self) -> pa.Schema:
        """New rows get these columns too."""
        names = self._index.annotations if self._index and self.splits else []
        return pa.schema([self.stored_schema.field(name) for name in names])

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

    def table_with(self, split: str, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The rows that the split has, then these."""
        schema = None
        for part in self._index.table_parts(self.folder, split) if self._index and split in self.splits else ():
            schema = part.schema
            yield part
        for part in parts:
            for field in self.annotations:
                if field.name not in part.column_names:
                    part = part.append_column(field, pa.nulls(len(part), field.type))
            yield part.select(schema.names).cast(schema) if schema else part

    def split_with(self, name: str, new: Split) -> Split:
        if not (old := self.splits.get(name)):
            return new
        return replace(
            old,
            utterances=old.utterances + new.utterances,
            seconds=round(old.seconds + new.seconds, 6),
            sampling_rates=sorted({*old.sampling_rates, *new.sampling_rates}),
            table=new.table,
            shards=old.shards + new.shards,
            channels=sorted({*old.channels, *new.channels}),
            remarks=None if old.remarks is None else dict(Counter(old.remarks) + Counter(new.remarks)),
            curated=True,
        )


def stricter(old: About, new: About) -> About:
    """For the two together. What `old` says already is not said again."""
    told = [
        key
        for key in ("title", "description", "credit", "citation", "homepage")
        if getattr(new, key) in getattr(old, key)
    ]
    return AttributionOptions().attribute([old, replace(new, **{key: getattr(About, key) for key in told})], True)[0]
