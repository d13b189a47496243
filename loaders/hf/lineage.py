"""Whether the licence in a dataset's `info` still speaks for every row.

`datasets` forgets that a part had no licence when it concatenates, interleaves or adds a row. Importing this module
makes it remember. What was mixed without it shows in the rows' names, or in an `info` that has lost its builder.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

from datasets import Dataset, DatasetInfo

from ..attribution import OPEN_NAMES
from .columns import stated_ids
from .info import UNKNOWN, is_ours, source_line, sources_of
from .rows import Batch
from .stash import file_name

_stock_merge, _stock_add_item = DatasetInfo.from_merge, Dataset.add_item


def has_strangers(info: DatasetInfo, batch: Batch) -> bool:
    """Whether some of these rows may come from elsewhere than `info` says."""
    sources = sources_of(info)
    if not sources or not sources <= OPEN_NAMES.keys():
        return _was_merged_unseen(info)
    return any(
        not any(OPEN_NAMES[source].search(name) for source in sources) if name else _was_merged_unseen(info)
        for name in _names(batch)
    )


def _names(batch: Batch) -> Iterator[str]:
    """Audio that a `map` has changed has no file name any more, so the id stands in."""
    ids = stated_ids(batch)
    for values in batch.audio.values():
        for number, value in enumerate(values):
            if value:
                yield file_name(value["path"] or "") or (ids[number] if ids else "")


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
