"""Whether the licence in a dataset's `info` still speaks for every row.

`datasets` forgets that a part had no licence when it concatenates, interleaves or adds a row. Importing this module
makes it remember. What was mixed without it shows in the rows' names, or in an `info` that has lost its builder.
"""

from dataclasses import replace
from functools import wraps
from itertools import repeat
from typing import Any

from datasets import Dataset, DatasetInfo

from ..attribution import OPEN_NAMES
from .columns import stated_ids
from .info import UNKNOWN, is_ours, source_line, sources_of
from .rows import Batch
from .stash import file_name

_stock_merge, _stock_add_item = DatasetInfo.from_merge, Dataset.add_item


class Lineage:
    """Of one dataset, whose rows it is shown in batches."""

    def __init__(self, info: DatasetInfo) -> None:
        self._sources, self._was_merged_unseen = sources_of(info), _was_merged_unseen(info)
        self._verdicts: set[bool | None] = set()

    def has_strangers(self, batch: Batch) -> bool:
        """Whether some of the rows so far may come from elsewhere than `info` says."""
        if not self._sources or UNKNOWN in self._sources:
            return self._was_merged_unseen
        ids = stated_ids(batch) or repeat("")
        for values in batch.audio.values():
            self._verdicts.update(self._belongs(value, each) for value, each in zip(values, ids, strict=False) if value)
        # A `map` can leave every row without a name. Where only some have none, they may have been added.
        is_unclear = None in self._verdicts and (True in self._verdicts or self._was_merged_unseen)
        return False in self._verdicts or is_unclear

    def _belongs(self, audio: dict[str, Any], its_id: str) -> bool | None:
        """None where the row does not tell. Audio that a `map` has changed has no file name, so the id stands in."""
        if not (name := file_name(audio["path"] or "") or its_id):
            return None
        if self._sources <= OPEN_NAMES.keys():
            return any(OPEN_NAMES[source].search(name) for source in self._sources)
        return True if audio["bytes"] and not self._was_merged_unseen else None  # our rows hold their audio


def _was_merged_unseen(info: DatasetInfo) -> bool:
    return is_ours(info) and not info.builder_name


def _explicit(info: DatasetInfo) -> DatasetInfo:
    """With words where it was silent, because a merge drops empty text."""
    description = info.description if sources_of(info) else f"{info.description}\n{source_line(UNKNOWN)}".strip()
    return replace(info, description=description, license=info.license or UNKNOWN)


def _merge(dataset_infos: list[DatasetInfo]) -> DatasetInfo:
    infos = [info for info in dataset_infos if info is not None]
    if not any(info.license for info in infos) or all(info == infos[0] for info in infos):
        return _stock_merge(infos)
    merged = _stock_merge([_explicit(info) for info in infos])
    merged.builder_name = None if any(map(_was_merged_unseen, infos)) else "merged"
    return merged


@wraps(_stock_add_item)
def _add_item(self: Dataset, *args: Any, **kwargs: Any) -> Dataset:
    dataset = _stock_add_item(self, *args, **kwargs)
    if self.info.license and UNKNOWN not in self.info.license.split("\n\n"):
        merged = _merge([self.info, DatasetInfo()])
        dataset.info.license, dataset.info.description = merged.license, merged.description
    return dataset


DatasetInfo.from_merge, Dataset.add_item = staticmethod(_merge), _add_item
