"""A mixture as the user writes it: a URL, a list, or a YAML or JSON file that holds the list."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ...core.errors import UsageError
from ...core.storage import Location
from ..settings import number

type Splits = str | Sequence[str] | None
type Datasets = Location | Sequence[Location | tuple[Location, Splits] | Mapping[str, Any]]

_MIXTURE_FILE = re.compile(r"[^?]*\.(ya?ml|json)(\?.*)?", re.IGNORECASE)
_OWN_KEYS = ("id", "audio", "lengths", "dataset")  # of a batch


@dataclass
class Entry:
    label: str  # for messages
    url: Location
    split: Splits = None
    name: str | None = None
    weight: float | None = None
    where: str | None = None
    tags: Mapping[str, Any] = field(default_factory=dict)
    storage_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.url, str | os.PathLike) or not self.url:
            raise self.error("needs a `url`: the folder or URL that `convert` wrote.")
        if isinstance(self.split, str):
            self.split = [name.strip() for name in self.split.split("+")]
        if self.split is not None and not _is_list_of_text(self.split):
            raise self.error(f"split is {self.split!r}. Give a name or a list of names, as text.")
        if self.name is not None and not (self.name and isinstance(self.name, str)):
            raise self.error(f"name is {self.name!r}. Give it as text.")
        if self.weight is not None:
            self.weight = number(f"{self.label}: weight", self.weight)
        for key, value in ("tags", self.tags), ("storage_options", self.storage_options):
            if not isinstance(value, Mapping) or not _is_list_of_text(list(value)):
                raise self.error(f'{key} must be names with values, such as {{"language": "de"}}.')
        if taken := [tag for tag in self.tags if tag in _OWN_KEYS]:
            raise self.error(f"batches have their own {taken[0]!r}. Give the tag another name.")

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.label}: {cause}")


def read_entries(
    datasets: Datasets, split: Splits, storage_options: Mapping[str, Any] | None
) -> tuple[list[Entry], bool]:
    """The entries, and whether they were given as a list. `split` and `storage_options` are their defaults."""
    origin = "the mixture"
    if isinstance(datasets, str | os.PathLike):
        if not _MIXTURE_FILE.fullmatch(os.fspath(datasets)) or os.path.isdir(datasets):
            return [Entry("ShardStream", datasets, split, storage_options=storage_options or {})], False
        from .mixture_file import read_mixture_file  # only here, to spare other streams the import of yaml

        origin, datasets = read_mixture_file(datasets, storage_options)
    if isinstance(datasets, Mapping | str) or not hasattr(datasets, "__iter__"):
        raise UsageError(f'{origin}: is not a list. Give one entry for each dataset, as in [{{"url": "shards/swb"}}].')
    defaults = {"url": None, "split": split, "storage_options": storage_options or {}}
    entries = [_entry(f"{origin}, entry {n}", item, defaults) for n, item in enumerate(datasets, 1)]
    if not entries:
        raise UsageError(f"{origin}: the list of datasets is empty. Give the folder or URL of at least one.")

    for n, entry in enumerate(entries):
        if entry.weight is None and any(other.weight is not None for other in entries):
            raise entry.error("has no weight, unlike another entry. Give a weight to all or to none.")
        if entry.name and entry.name in (earlier.name for earlier in entries[:n]):
            raise entry.error("an earlier entry has the same name. Give each its own.")
    if all(entry.weight == 0 for entry in entries):
        raise entries[0].error("every weight is 0. Give at least one entry more.")
    return entries, True


def _entry(label: str, item: Any, defaults: dict[str, Any]) -> Entry:
    if isinstance(item, tuple | list) and len(item) == 2:
        item = {"url": item[0], "split": item[1]}
    elif not isinstance(item, Mapping):
        item = {"url": item}
    if item.get("name"):
        label += f" ({item['name']})"
    keys = [key.name for key in fields(Entry)[1:]]
    if unknown := [key for key in item if key not in keys]:
        raise UsageError(f"{label}: has the unknown key {unknown[0]!r}. Choose from: {', '.join(keys)}.")
    return Entry(label, **defaults | {key: value for key, value in item.items() if value is not None})


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, Collection) and all(isinstance(item, str) for item in value)
