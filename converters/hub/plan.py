"""The commits that remain, worked out afresh from what the repository holds.

Readers go by the index and the card, so files that those do not name can come and go in commits of their own. All
that readers would notice changes in one commit, the switch.
"""

import json
from dataclasses import dataclass, replace
from posixpath import basename, dirname

from ...loaders.core.digest import digest
from ...loaders.core.format import CARD, Shard, Sidecar, Split
from .description import UNFINISHED_CARD, describe, keep_edits
from .outgoing import Outgoing
from .revision import PENDING, Revision, files_of, version

FILES_PER_COMMIT = 95  # shards and tables; with the card and its like, that stays under the 100 that the Hub advises


@dataclass(frozen=True)
class Commit:
    title: str
    uploads: dict[str, Shard | Sidecar]  # the folder's files, by their names in the repository
    removals: list[str]
    texts: dict[str, bytes]


class PushPlan:
    def __init__(self, outgoing: Outgoing, head: Revision) -> None:
        head.refuse_mixture(outgoing.index, outgoing.schema, outgoing.splits)
        self.head, self._names = head, ", ".join(outgoing.splits)
        splits = _place({name: outgoing.index.splits[name] for name in outgoing.splits}, head)
        self._description = describe(outgoing, head, splits)
        generated = self._description.get(CARD)
        self.card = generated and keep_edits(generated, head)
        self.keeps_edits = self.card != generated
        self.uploads: dict[str, Shard | Sidecar] = {}
        for name, split in splits.items():
            for there, file in zip(files_of(split), files_of(outgoing.index.splits[name]), strict=True):
                if head.versions.get(there.name) != version(file):
                    self.uploads[there.name] = file
        final = (head.splits | splits).values()
        self._wanted = {name for split in final for name in split.file_names()}
        self._folders = {split.folder for split in final}
        self._unwanted = sorted((head.live | head.versions.keys()) - self._wanted)
        self.steps = len(self.uploads) + len(self._unwanted) + bool(self._description)

    def next_commit(self) -> Commit:
        live = self.head.live
        unnoticed = [name for name in (*self._unwanted, *self.uploads) if name not in live]
        # The card's globs would pick up a surplus shard, so those go with the switch.
        surplus = [name for name in self._unwanted if name in live and dirname(name) in self._folders]
        needed = unnoticed + surplus + [name for name in self.uploads if name in live]
        if unnoticed and len(needed) > FILES_PER_COMMIT:
            texts = {} if self.head.index else {CARD: UNFINISHED_CARD}
            return self._commit("Prepare", unnoticed[:FILES_PER_COMMIT], texts, live)
        names = list(dict.fromkeys(needed + self._unwanted))[: max(len(needed), FILES_PER_COMMIT)]
        texts = self._description | {CARD: self.card} if self.card else {}
        return self._commit("Push" if texts or self.uploads else "Tidy", names, texts, self._wanted)

    def _commit(self, verb: str, names: list[str], texts: dict[str, bytes], live_afterwards: set[str]) -> Commit:
        uploads = {name: self.uploads[name] for name in names if name in self.uploads}
        removals = [name for name in names if name not in uploads]
        versions = dict.fromkeys(self.head.live, "") | self.head.versions
        versions |= {name: version(file) for name, file in uploads.items()}
        pending = {name: versions[name] for name in sorted(versions.keys() - live_afterwards - set(removals))}
        if pending or verb == "Prepare":
            texts = texts | {PENDING: json.dumps(pending, indent=0).encode()}
        elif PENDING in self.head.sizes:
            removals.append(PENDING)
        return Commit(f"{verb} {self._names}", uploads, removals, texts)


def _place(splits: dict[str, Split], head: Revision) -> dict[str, Split]:
    """A split lies in a folder of its name, unless writing over what is there would not fit in the switch."""
    same, occupied = {}, {}
    for name in splits.keys() & head.splits.keys():
        old, new = head.splits[name], splits[name]
        kept = sum(there.version == here.version for there, here in zip(old.shards, new.shards, strict=False))
        tables = sum(there.checksum == here.checksum for there, here in zip(old.tables, new.tables, strict=False))
        if kept:
            same[name] = old.folder
        if kept or old.folder == name:
            occupied[name] = max(len(files_of(old)), len(files_of(new))) - kept - tables
    is_crowded = sum(occupied.values()) > FILES_PER_COMMIT
    folders = same | {name: f"{name}-{_tag(splits[name])}" for name, count in occupied.items() if is_crowded and count}
    return {name: _moved(split, folders.get(name, name)) for name, split in splits.items()}


def _moved(split: Split, folder: str) -> Split:
    shards = [replace(shard, name=f"{folder}/{basename(shard.name)}") for shard in split.shards]
    tables = (replace(table, name=f"{folder}/{basename(table.name)}") for table in split.tables)
    return replace(split.with_tables(tables), shards=shards)


def _tag(split: Split) -> str:
    return digest([table.checksum for table in split.tables])[:8]
