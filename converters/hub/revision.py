"""What a repository holds at one commit, and whether a folder's splits belong with it."""

import json
from typing import Any

import pyarrow as pa

from ...loaders.core.differences import differences
from ...loaders.core.errors import DamageError, DataError
from ...loaders.core.format import CARD, INDEX, SKIPPED, Index, Shard, Sidecar, Split
from ...loaders.core.storage import Folder

# Between the commits of one push, this names our files that the index does not: {name: version}.
PENDING = ".speechshards-pending.json"
_ELSEWHERE = "Push to a new or empty repository."


class Revision:
    """`sha` is None until the repository exists."""

    def __init__(self, repo_id: str, sha: str | None, sizes: dict[str, int], files: Folder) -> None:
        self.repo_id, self.sha, self.sizes, self.files = repo_id, sha, sizes, files
        try:
            self.index = Index.read(files) if INDEX in sizes else None
            pending = dict(json.loads(files.read(PENDING))) if PENDING in sizes else {}
        except DamageError, TypeError, ValueError:
            raise DataError(f"{repo_id}: its {INDEX} is damaged, or is not ours. {_ELSEWHERE}") from None
        self.splits = self.index.splits if self.index else {}
        self.live = {name for split in self.splits.values() for name in split.file_names() if name in sizes}
        self.versions: dict[str, str] = {name: version for name, version in pending.items() if name in sizes}
        for split in self.splits.values():
            self.versions |= {file.name: version(file) for file in files_of(split) if sizes.get(file.name) == file.size}
        texts = {CARD, INDEX, PENDING, SKIPPED} if self.index or PENDING in sizes else ()
        if strangers := sorted(sizes.keys() - {".gitattributes", *self.live, *self.versions, *texts}):
            raise DataError(f"{repo_id}: holds files that are not ours, such as {strangers[0]}. {_ELSEWHERE}")

    def refuse_mixture(self, index: Index, schema: pa.Schema, splits: list[str]) -> None:
        is_renewed = all(
            name in splits and old.content == index.splits[name].content for name, old in self.splits.items()
        )
        if not self.index or (
            is_renewed and (self.index.source, self.index.settings) == (index.source, index.settings)
        ):
            return  # curating may have changed the columns and the licence
        staying = self.splits.keys() - splits
        there = _terms(self.index, self.index.schema(self.files, *staying) if staying else schema)
        if found := differences(there, _terms(index, schema)):
            raise DataError(
                f"{self.repo_id}: holds another source or other settings ({found}). {_ELSEWHERE} "
                "After `annotate`, push all its splits at once."
            )


def files_of(split: Split) -> list[Shard | Sidecar]:
    return [*split.shards, *split.tables]


def version(file: Shard | Sidecar) -> str:
    return file.version if isinstance(file, Shard) else file.checksum


def _terms(index: Index, schema: pa.Schema) -> dict[str, Any]:
    about = {key: getattr(index.about, key) for key in ("title", "license", "restricted")}
    types = {f"the type of {field.name}": field.type for field in schema}
    return {"source": index.source, **about, **index.settings, "columns": index.audio_columns + index.columns, **types}
