"""A `Dataset`, an `IterableDataset` or a dict of them as a source."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from datasets import Audio, Dataset, IterableDataset

from ..core.archives import File
from ..core.corpus import (
    NO_AUDIO,
    AttributionOptions,
    Clip,
    Finding,
    Note,
    Omission,
    Source,
    Utterance,
    Workspace,
    damage,
    split_name,
)
from ..core.corpus.columns import as_text
from ..core.errors import DamageError, DataError, UsageError
from ..core.hf.patches import audio_without_torchcodec
from ..core.hf.splits import split_names
from ..core.tables import DiskDict
from .columns import audio_columns, extra_columns, row_ids, text_and_speaker
from .files import as_files
from .origins import Origins
from .rows import read_rows

_ROWS_AT_ONCE = 32

type _Copied = tuple[str, list[tuple[str, dict[str, Any], *tuple[File | None, ...]]]]  # a split; ids, cells and audio


@dataclass(frozen=True)
class DatasetOptions(AttributionOptions):
    text_column: str | None = None  # such as `json.text`, or `none`


class DatasetSource(Source[DatasetOptions]):
    """It declares no `known_splits`: other splits of the same data may be converted into one folder by other calls."""

    name = "dataset"
    options_type = DatasetOptions

    def __init__(self, dataset: Any, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        given = _by_split(dataset, splits)
        super().__init__(None, splits, options)
        if unknown := sorted({*self.requested, *self.options.limited_splits()} - given.keys()):
            raise UsageError(f"The dataset has no split {unknown[0]!r}. Choose from: {', '.join(given)}.")
        self._datasets = {split: each for split, each in given.items() if self.wants(split)}
        with audio_without_torchcodec():
            heads = {split: head for split, each in self._datasets.items() if (head := next(read_rows(each, 1), None))}
        if not heads:
            raise DataError("The dataset has no rows, so there is nothing to convert.")
        self._empty_splits = sorted(self._datasets.keys() - heads.keys())
        self._audio = audio_columns(heads)
        self._extra_columns: dict[str, pa.DataType] = {}
        self._origins = Origins(self._datasets.values())
        for head in heads.values():
            self._origins.see(head)
        self.about, _ = self._origins.attribute(self.options)
        declared = [(self._datasets[split].features or {}).get(self._audio["audio"]) for split in heads]
        rates = {feature.sampling_rate if isinstance(feature, Audio) else None for feature in declared}
        if len(rates) == 1 and None not in rates:
            self.options = DatasetOptions.parse({"sampling_rate": rates.pop(), **options})

    def expected_splits(self) -> list[str]:
        return list(self._datasets)

    def audio_columns(self) -> list[str]:
        return list(self._audio)

    def extra_columns(self) -> dict[str, pa.DataType]:
        """Known once `utterances` has begun: without features, only the last row may show a column's type."""
        return self._extra_columns

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        with audio_without_torchcodec():
            copied = self._copy(workspace)
        self.about, notes = self._origins.attribute(self.options)
        for split, rows in copied.values():
            for utterance_id, row, *files in rows:
                audio = [Clip(file) for file in files if file]
                if len(audio) < len(files):
                    yield Omission(utterance_id, split, NO_AUDIO)
                    continue
                try:
                    text, speaker = text_and_speaker(row, self.options.text_column)
                    raw_text = as_text(row.get("raw_text", text), "raw_text")
                except DamageError as error:
                    yield damage(audio[0].file.path, f"{error}. Choose with text_column=", utterance_id, split)
                    continue
                if text is None and not self.options.text_column:
                    yield Note("splits with rows that have no text. If they have, give text_column=", split)
                extras = {name: row.get(name) for name in self._extra_columns}
                yield Utterance(utterance_id, split, audio[0], text, raw_text, speaker, extras, tuple(audio[1:]))
        yield from notes
        yield from (Note("splits with no rows", split) for split in self._empty_splits)

    def __str__(self) -> str:
        return "the dataset"

    def _copy(self, workspace: Workspace) -> DiskDict[int, _Copied]:
        """The one pass over the dataset, which settles its columns."""
        copied, schemas = DiskDict[int, _Copied](), list[pa.Schema]()
        for split, dataset in self._datasets.items():
            first, taken = 0, set[str]()
            for rows in read_rows(dataset, _ROWS_AT_ONCE):
                self._origins.see(rows)
                ids = row_ids(rows, split, first, self._audio["audio"], taken)
                files = [
                    as_files(rows.audio[column], [f"{split}/{each} ({column})" for each in ids], workspace.scratch)
                    for column in self._audio.values()
                ]
                cells = rows.columns.to_pylist() or [{}] * len(ids)
                copied[len(copied)] = split, list(zip(ids, cells, *files, strict=True))
                if rows.columns.schema not in schemas:
                    schemas.append(rows.columns.schema)
                first += len(ids)
        self._extra_columns = extra_columns(schemas)
        return copied


def _by_split(dataset: Any, requested: Sequence[str] | None) -> dict[str, Dataset | IterableDataset]:
    if isinstance(dataset, Dataset | IterableDataset):
        name = requested[0] if requested else "_".join(split_names(dataset.split)) or "train"
        dataset = {name: dataset}
    if not isinstance(dataset, Mapping) or not all(
        isinstance(each, Dataset | IterableDataset) for each in dataset.values()
    ):
        raise UsageError(
            f"{dataset!r:.80} cannot be converted: expected a source's name, a Dataset, an IterableDataset, "
            "or a dict that has one for each split."
        )
    splits = {split_name(name): each for name, each in dataset.items()}
    if len(splits) < len(dataset) or not all(re.fullmatch(r"(?!all$)\w+", name, re.ASCII) for name in splits):
        raise UsageError(f"Splits need distinct names of letters, digits and _, other than `all`: {list(dataset)}.")
    return splits
