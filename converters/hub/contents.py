"""What a repository holds, and whether a folder's splits belong with it."""

import json
from typing import Any

import pyarrow as pa

from ...loaders.core.errors import DamageError, DataError
from ...loaders.core.format import CARD, INDEX, SKIPPED, Index, Split
from .repository import Head

# Between the commits of one push, this names our files that the index does not: {name: version}.
PENDING = ".speechshards-pending.json"
_ELSEWHERE = "Push to a new or empty repository."


class Contents:
    """A file's version is the checksum of its split's table, which covers every sample."""

    def __init__(self, repo_id: str, head: Head) -> None:
        self.repo_id, self.head = repo_id, head
        try:
            self.index = Index.read(head.files) if INDEX in head.sizes else None
            pending = dict(json.loads(head.files.read(PENDING))) if PENDING in head.sizes else {}
        except DamageError, TypeError, ValueError:
            raise DataError(f"{repo_id}: its {INDEX} is damaged, or is not ours. {_ELSEWHERE}") from None
        self.splits = self.index.splits if self.index else {}
        self.live = {name for split in self.splits.values() for name in file_sizes(split) if name in head.sizes}
        self.versions: dict[str, str] = {name: version for name, version in pending.items() if name in head.sizes}
        for split in self.splits.values():
            intact = (name for name, size in file_sizes(split).items() if head.sizes.get(name) == size)
            self.versions |= dict.fromkeys(intact, split.table.checksum)
        ours = {".gitattributes", *self.live, *self.versions}
        if self.index or PENDING in head.sizes:
            ours |= {CARD, INDEX, PENDING, SKIPPED}
        if strangers := sorted(head.sizes.keys() - ours):
            raise DataError(f"{repo_id}: holds files that are not ours, such as {strangers[0]}. {_ELSEWHERE}")

    def refuse_mixture(self, index: Index, schema: pa.Schema, splits: list[str]) -> None:
        if not self.index:
            return
        there, here = _terms(self.index), _terms(index)
        if staying := [name for name in self.splits if name not in splits]:
            smallest = min(staying, key=lambda name: self.splits[name].table.size)
            stored = self.index.schema(self.head.files, smallest)
            for terms, fields in ((there, stored), (here, schema)):
                terms |= {f"the type of {field.name}": field.type for field in fields}
        for key in there | here:
            if there.get(key) != here.get(key):
                raise DataError(
                    f"{self.repo_id}: holds another source or other settings "
                    f"({key}: {there.get(key)} there, {here.get(key)} here). {_ELSEWHERE}"
                )


def file_sizes(split: Split) -> dict[str, int]:
    return {shard.name: shard.size for shard in split.shards} | {split.table.name: split.table.size}


def _terms(index: Index) -> dict[str, Any]:
    about = {key: getattr(index.about, key) for key in ("title", "license", "restricted")}
    return {"source": index.source, **about, **index.settings, "columns": index.audio_columns + index.columns}
