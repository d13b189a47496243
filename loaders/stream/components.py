"""The splits that a stream reads, as the user names them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import DataError, UsageError
from ..core.format import INDEX, OFFSET, Index, Split, read_columns
from ..core.storage import Folder, Location, open_folder

type Splits = str | Sequence[str] | None
type Datasets = Location | Sequence[Location | tuple[Location, Splits]]


@dataclass(frozen=True)
class Component:
    """One split of one dataset."""

    folder: Folder
    index: Index
    name: str

    @property
    def split(self) -> Split:
        return self.index.splits[self.name]

    def utterance_id(self, shard: int, offset: int) -> str:
        """Looked up only to name damage, which spares every rank from holding the ids."""
        first = sum(earlier.utterances for earlier in self.split.shards[:shard])
        for part in read_columns(self.folder, self.split.table, ["id", OFFSET]):
            rows = part.slice(min(first, len(part)))
            if len(found := np.flatnonzero(rows[OFFSET].to_numpy() == offset)):
                return rows["id"][int(found[0])].as_py()
            first = max(0, first - len(part))
        return f"at byte {offset}"


def open_components(
    datasets: Datasets, split: Splits, storage_options: Mapping[str, Any] | None, retry_seconds: float | None
) -> list[Component]:
    # Clients of its own, so that a stream can close their connections.
    options = {**(storage_options or {}), "skip_instance_cache": True}
    components: dict[tuple[str, str], Component] = {}
    for dataset in [datasets] if isinstance(datasets, str | os.PathLike) else datasets:
        url, wanted = (dataset, split) if isinstance(dataset, str | os.PathLike) else dataset
        folder = open_folder(url, options, retry_seconds).pinned(INDEX)
        index = Index.read(folder)
        for name in _split_names(folder, index, wanted):
            components.setdefault((folder.url, name), Component(folder, index, name))
    if not components:
        raise UsageError("The list of datasets is empty. Give the folder or URL of at least one.")
    return list(components.values())


def choose_columns(components: list[Component], wanted: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The audio columns of a batch, and the others."""
    audio = list(dict.fromkeys(column for component in components for column in component.index.audio_columns))
    others = list(dict.fromkeys(column for component in components for column in component.index.columns))
    if wanted is not None:
        wanted = [wanted] if isinstance(wanted, str) else wanted
        if unknown := [column for column in wanted if column not in audio + others]:
            raise DataError(
                f"{components[0].folder}: has no column {unknown[0]!r}. Choose from: {', '.join(audio + others)}."
            )
        audio, others = ([c for c in columns if c in ("audio", "id", *wanted)] for columns in (audio, others))
    for component in components:
        if absent := [column for column in audio if column not in component.index.audio_columns]:
            raise DataError(
                f"{component.folder}: has no {absent[0]}, unlike another dataset. Leave it out with `columns=`."
            )
    return audio, others


def common_rate(components: list[Component]) -> int:
    holders = {rate: component for component in components for rate in component.split.sampling_rates}
    if len(holders) > 1:
        found = ", ".join(
            f"{rate} Hz in {component.folder.locate(component.name)}" for rate, component in holders.items()
        )
        raise DataError(f"The sample rates differ: {found}. Give `sampling_rate=` to resample while reading.")
    return next(iter(holders))


def _split_names(folder: Folder, index: Index, wanted: Splits) -> list[str]:
    if wanted is not None:
        names = [name.strip() for name in wanted.split("+")] if isinstance(wanted, str) else list(wanted)
        if not names:
            raise UsageError(f"{folder}: the list of splits is empty. Choose from: {', '.join(index.splits)}.")
        return index.sharded_splits(folder, names)
    if len(names := index.sharded_splits(folder)) > 1:  # reading them all would train on the test set
        raise UsageError(f"{folder}: has several splits. Give `split=`, from: {', '.join(names)}.")
    return names
