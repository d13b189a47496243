"""The components of a mixture: each is one entry's splits, with a name, a weight and tags."""

import os
import re
from collections import Counter
from dataclasses import dataclass

from ...core.corpus import split_name
from ...core.errors import DataError
from ...core.format import INDEX, Index, ShardFolder
from ...core.storage import Folder, open_folder
from ...core.storage.remote import RemoteFolder
from ..threads import side_by_side
from .entries import Entry
from .splits import StoredSplit

_OPENED_AT_ONCE = 32
_BUCKET = re.compile(r"(s3a?|gs|gcs)://[^/]+")


@dataclass(frozen=True)
class Component:
    name: str
    entry: Entry
    splits: list[StoredSplit]

    @property
    def counts(self) -> list[int]:
        return [stored.split.utterances for stored in self.splits]


def open_components(entries: list[Entry], retry_seconds: float | None) -> list[Component]:
    pairs = zip(entries, _folders(entries, retry_seconds), strict=True)
    opened = list(side_by_side(lambda pair: _open(*pair, retry_seconds), pairs, _OPENED_AT_ONCE))
    readers: dict[str, Entry] = {}
    for entry, splits in zip(entries, opened, strict=True):
        for stored in splits:
            first = readers.setdefault(where := stored.folder.locate(stored.name), entry)
            if first is not entry and not (first.name and entry.name):
                raise entry.error(f"{where} is listed twice. To draw on it more, list it once, with a `weight`.")
        if taken := [tag for tag in entry.tags if tag in splits[0].index.columns + splits[0].index.audio_columns]:
            raise entry.error(f"the dataset has a column {taken[0]!r}. Give the tag another name.")
    return list(map(Component, _names(entries, opened), entries, opened, strict=True))


def common_rate(components: list[Component]) -> int:
    holders = {rate: stored for each in components for stored in each.splits for rate in stored.split.sampling_rates}
    if len(holders) > 1:
        found = ", ".join(f"{rate} Hz in {stored.folder.locate(stored.name)}" for rate, stored in holders.items())
        raise DataError(f"The sample rates differ: {found}. Give `sampling_rate=` to resample while reading.")
    return next(iter(holders))


def _folders(entries: list[Entry], retry_seconds: float | None) -> list[Folder]:
    """With clients of the stream's own, so that it can close them, and one for each bucket: each takes 15 MB."""
    folders, lenders = [], dict[tuple[str, str], RemoteFolder]()
    for entry in entries:
        folder = open_folder(entry.url, {**entry.storage_options, "skip_instance_cache": True}, retry_seconds)
        if isinstance(folder, RemoteFolder) and (bucket := _BUCKET.match(folder.url)):
            folder.lender = lenders.get(key := (bucket[0], repr(entry.storage_options)))
            lenders.setdefault(key, folder)
        folders.append(folder)
    return folders


def _open(entry: Entry, folder: Folder, retry_seconds: float | None) -> list[StoredSplit]:
    folder = folder.pinned(INDEX)
    index, splits = Index.read(folder), []
    for name in _split_names(folder, index, entry):
        home = ShardFolder.of(folder, index.splits[name], {**entry.storage_options, "skip_instance_cache": True})
        if isinstance(home.folder, RemoteFolder):
            home.folder.retry_seconds = retry_seconds
        splits.append(StoredSplit(folder, index, name, home, retry_seconds))
    return splits


def _split_names(folder: Folder, index: Index, entry: Entry) -> list[str]:
    if entry.split is not None and not entry.split:
        raise entry.error(f"the list of splits is empty. Choose from: {', '.join(index.splits)}.")
    try:
        names = index.sharded_splits(folder, entry.split)
    except DataError as error:
        raise DataError(f"{entry.label}: {error}") from None
    if entry.split is None and len(names) > 1:  # reading them all would train on the test set
        raise entry.error(f"{folder} has several splits. Give `split=`, from: {', '.join(names)}.")
    if entry.split and len(names) < len(entry.split):
        ((repeated, _),) = Counter(map(split_name, entry.split)).most_common(1)
        raise entry.error(f"the split {repeated} is listed twice. To draw on it more, give it a `weight`.")
    return names


def _names(entries: list[Entry], opened: list[list[StoredSplit]]) -> list[str]:
    """For an entry without a name: its folder's, or as much more as tells it from the others."""
    choices = []
    for entry, splits in zip(entries, opened, strict=True):
        folder, names = str(splits[0].folder).rstrip("/"), "+".join(stored.name for stored in splits)
        short = os.path.basename(folder).partition("@")[0]
        choices.append([entry.name] if entry.name else [short, f"{short}/{names}", f"{folder}/{names}"])
    uses = Counter(name for names in choices for name in names)
    return [next((name for name in names if uses[name] == 1), names[-1]) for names in choices]
