"""Reading any kind of `datasets` object in batches, with its audio still encoded wherever it can be."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
from datasets import Audio, Dataset, Features, IterableDataset
from datasets.features.features import cast_to_python_objects

from ..core.errors import DataError
from ..core.hf import audio

type AudioCell = dict[str, Any] | None  # with `bytes` and `path`


class Rows(NamedTuple):
    columns: pa.Table  # all but the audio
    audio: dict[str, list[AudioCell]]


def read_rows(dataset: Dataset | IterableDataset, size: int) -> Iterator[Rows]:
    features = dataset.features or Features()
    names = [name for name, feature in features.items() if isinstance(feature, Audio)]
    if isinstance(dataset, Dataset) and dataset.format["type"] != "custom":
        for table in dataset.with_format("arrow").iter(size):
            yield Rows(table.drop_columns(names), {name: table[name].to_pylist() for name in names})
        return
    if isinstance(dataset, IterableDataset):
        for name in names:
            dataset = dataset.cast_column(name, replace(features[name], decode=False))
        dataset = dataset.with_format(None)
    else:  # the features do not describe what a transform returns
        features, names = Features(), []
    rows = iter(dataset)
    while batch := list(islice(rows, size)):
        names = names or [name for name, value in batch[0].items() if _is_audio(value)]
        others = dict.fromkeys(name for row in batch for name in row if name not in names)
        columns = {name: _column(name, [row.get(name) for row in batch], features) for name in others}
        yield Rows(pa.table(columns), {name: [_stored(row.get(name)) for row in batch] for name in names})


def _column(name: str, values: list[Any], features: Features) -> pa.Array:
    try:
        if name in features:
            values, kind = features.encode_column(values, name), features.type.field(name).type
            return pa.array(cast_to_python_objects(values), getattr(kind, "storage_type", kind))
        return pa.array(cast_to_python_objects(values))
    except pa.ArrowException as error:
        raise DataError(
            f"The dataset's column {name!r} cannot be stored ({error}). Remove it, or make it text."
        ) from None


def _is_audio(value: Any) -> bool:
    """After `map`, an `IterableDataset` no longer knows its features."""
    if isinstance(value, Mapping):
        return value.keys() >= {"array", "sampling_rate"} or value.keys() == {"bytes", "path"}
    return hasattr(value, "get_all_samples")  # torchcodec's decoder


def _stored(value: Any) -> AudioCell:
    if value is None:
        return None
    # Floats are kept, so that they are rounded once, after resampling.
    return Audio().encode_example(value) if hasattr(value, "get_all_samples") else audio.encode(value, "FLOAT")
