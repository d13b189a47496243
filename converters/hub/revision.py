"""What a repository holds at one commit, and whether a folder's splits belong with it."""

import json
from typing import Any

import pyarrow as pa

from ...loaders.core.differences import differences
from ...loaders.core.errors import DamageError, DataError
from ...loaders.core.format import CARD, INDEX, SKIPPED, Index, Split
from ...loaders.core.storage import Folder

# Between the commits of one push, this names our files that the index does not: {name: version}.
PENDING = ".speechshards-pending.json"
_ELSEWHERE = "Push to a new or empty repository."


class Revision:
    """`sha` is None until the repository exists. A file's version is the checksum of its split's table."""

    def __init__(self, repo_id: str, sha: str | None, sizes: dict[str, int], files: Folder) -> None:
        self.repo_id, self.sha, self.sizes, self.files = repo_id, sha, sizes, files
        try:
            self.index = Index.read(files) if INDEX in sizes else None
            pending = dict(json.loads(files.read(PENDING))) if PENDING in sizes else {}
        except DamageError, TypeError, ValueError:
            raise DataError(f"{repo_id}: its {INDEX} is damaged, or is not ours. {_ELSEWHERE}") from None
        self.splits = self.index.splits if self.index else {}
        self.live = {name for split in self.splits.values() for name in file_sizes(split) if name in sizes}
        self.versions: dict[str, str] = {name: version for name, version in pending.items() if name in sizes}
        for split in self.splits.values():
            intact = (name for name, size in file_sizes(split).items() if sizes.get(name) == size)
            self.versions |= dict.fromkeys(intact, split.table.checksum)
        texts = {CARD, INDEX, PENDING, SKIPPED} if self.index or PENDING in sizes else ()
        if strangers := sorted(sizes.keys() - {".gitattributes", *self.live, *self.versions, *texts}):
            raise DataError(f"{repo_id}: holds files that are not ours, such as {strangers[0]}. {_ELSEWHERE}")

    def refuse_mixture(self, index: Index, schema: pa.Schema, splits: list[str]) -> None:
        if not self.index:
            return
        smallest = min(self.splits.keys() - splits, key=lambda name: self.splits[name].table.size, default=None)
        there = _terms(self.index, self.index.schema(self.files, smallest) if smallest else schema)
        if found := differences(there, _terms(index, schema)):
            raise DataError(f"{self.repo_id}: holds another source or other settings ({found}). {_ELSEWHERE}")


def file_sizes(split: Split) -> dict[str, int]:
    return {shard.name: shard.size for shard in split.shards} | {split.table.name: split.table.size}


def _terms(index: Index, schema: pa.Schema) -> dict[str, Any]:
    about = {key: getattr(index.about, key) for key in ("title", "license", "restricted")}
    types = {f"the type of {field.name}": field.type for field in schema}
    return {"source": index.source, **about, **index.settings, "columns": index.audio_columns + index.columns, **types}
