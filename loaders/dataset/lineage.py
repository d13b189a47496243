"""Whether the licence in a dataset's `info` still speaks for every row.

`datasets` forgets that a part had no licence when it concatenates, interleaves or adds a row. Importing this module
makes it remember, for our datasets alone. What was mixed without it may show in the rows' names or number, or in an
`info` that has lost its builder. Other people's datasets leave no such trace, so their licence needs the user's word.
"""

from functools import wraps
from itertools import repeat
from typing import Any

from datasets import Dataset, DatasetInfo, IterableDataset

from ..core.corpus import OPEN_NAMES, UNKNOWN
from ..core.hf.info import sources_of, wordings_of
from .columns import stated_ids
from .files import file_name
from .rows import Batch

_stock_merge, _stock_add_item = vars(DatasetInfo)["from_merge"], Dataset.add_item


def has_strangers(dataset: Dataset | IterableDataset, batch: Batch) -> bool:
    """Whether some of these rows may come from elsewhere than the dataset's `info` says."""
    if not (sources := sources_of(dataset.info)):
        return True
    # Audio that a `map` has changed has no file name, so the id stands in.
    named = [
        (file_name(audio["path"] or "") or its_id, audio)
        for column in batch.audio.values()
        for audio, its_id in zip(column, stated_ids(batch) or repeat(""), strict=False)
        if audio
    ]
    if sources <= OPEN_NAMES.keys():
        return not all(any(OPEN_NAMES[source].search(name) for source in sources) for name, _ in named)
    was_merged_unseen = not dataset.info.builder_name
    return was_merged_unseen or _has_grown(dataset) or not all(name and audio["bytes"] for name, audio in named)


def _has_grown(dataset: Dataset | IterableDataset) -> bool:
    built = (dataset.info.splits or {}).get(str(dataset.split))
    return isinstance(dataset, Dataset) and built is not None and len(dataset) > built.num_examples


def _add_unknown(info: DatasetInfo) -> None:
    info.license = "\n\n".join(dict.fromkeys((*wordings_of([info]), UNKNOWN)))


@wraps(_stock_merge.__func__)
def _merge(cls: type[DatasetInfo], dataset_infos: list[DatasetInfo]) -> DatasetInfo:
    infos = [info for info in dataset_infos if info is not None]
    merged = _stock_merge.__func__(cls, infos)
    if not sources_of(merged):
        return merged
    if not all(map(sources_of, infos)):
        _add_unknown(merged)
    if all(info.builder_name for info in infos):
        merged.builder_name = merged.builder_name or "merged"
    return merged


@wraps(_stock_add_item)
def _add_item(self: Dataset, *args: Any, **kwargs: Any) -> Dataset:
    dataset = _stock_add_item(self, *args, **kwargs)
    if sources_of(dataset.info):
        _add_unknown(dataset.info)
    return dataset


DatasetInfo.from_merge, Dataset.add_item = classmethod(_merge), _add_item
