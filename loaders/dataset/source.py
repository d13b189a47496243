"""A `Dataset`, an `IterableDataset` or a dict of them as a source."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from datasets import Audio, Dataset, DatasetInfo, IterableDataset

from ..core.archives import File
from ..core.corpus import (
    NO_AUDIO,
    UNKNOWN,
    About,
    AttributionOptions,
    Clip,
    Finding,
    Note,
    Omission,
    Source,
    Utterance,
    Workspace,
    combine,
    restricted_corpora,
    split_name,
)
from ..core.errors import DataError, UsageError
from ..core.hf.info import about_of, wordings_of
from ..core.hf.splits import split_names
from ..core.tables.squeezed import SqueezedList
from .columns import TEXT_COLUMNS, as_text, audio_columns, extra_columns, row_ids, stated_ids
from .files import stash
from .lineage import has_strangers
from .rows import Batch, batches

_BATCH_ROWS = 32

_Part = tuple[list[dict[str, Any]], list[str], list[list[File | None]]]  # rows, their ids, and each audio column


class DatasetSource(Source[AttributionOptions]):
    """It declares no `known_splits`: other splits of the same data may be converted into one folder by other calls."""

    name = "dataset"
    options_type = AttributionOptions

    def __init__(self, dataset: Any, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        given = _by_split(dataset, splits)
        super().__init__(None, splits, options)
        if unknown := sorted({*self.requested, *self.options.limited_splits()} - given.keys()):
            raise UsageError(f"The dataset has no split {unknown[0]!r}. Choose from: {', '.join(given)}.")
        self._datasets = {split: each for split, each in given.items() if self.wants(split)}
        heads = {split: head for split, each in self._datasets.items() if (head := next(batches(each, 1), None))}
        if not heads:
            raise DataError("The dataset has no rows, so there is nothing to convert.")
        self._audio = audio_columns(heads)
        self._extra_columns: dict[str, pa.DataType] = {}
        self._infos = [each.info for each in self._datasets.values()]
        self._restricted: list[About] = []
        self.about = self._about()
        for split, head in heads.items():
            self._heed_names(split, head)
        declared = [(self._datasets[split].features or {}).get(self._audio["audio"]) for split in heads]
        rates = {feature.sampling_rate if isinstance(feature, Audio) else None for feature in declared}
        if len(rates) == 1 and None not in rates:
            self.options = AttributionOptions.parse({"sampling_rate": rates.pop(), **options})

    def expected_splits(self) -> list[str]:
        return list(self._datasets)

    def audio_columns(self) -> list[str]:
        return list(self._audio)

    def extra_columns(self) -> dict[str, pa.DataType]:
        """Known once `utterances` has begun: without features, only the last row may show a column's type."""
        return self._extra_columns

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        parts, schemas, filled = SqueezedList[tuple[str, _Part]](1), list[pa.Schema](), set()
        for split in self._datasets:
            for schema, part in self._stash(split, workspace):
                parts.append((split, part))
                if schema not in schemas:
                    schemas.append(schema)
                filled.add(split)
        self._extra_columns = extra_columns(schemas)
        for ((split, (rows, ids, files)),) in parts.batches():
            text_column = next((name for name in TEXT_COLUMNS if name in rows[0]), "text")
            for utterance_id, row, its_files in zip(ids, rows, zip(*files, strict=True), strict=True):
                audio = [Clip(file) for file in its_files if file]
                if len(audio) < len(its_files):
                    yield Omission(utterance_id, split, NO_AUDIO)
                    continue
                text, speaker = as_text(row.get(text_column)), as_text(row.get("speaker_id"))
                raw_text = as_text(row.get("raw_text", text))
                extras = {name: row.get(name) for name in self._extra_columns}
                yield Utterance(utterance_id, split, audio[0], text, raw_text, speaker, extras, tuple(audio[1:]))
        yield from self.options.licence_notes(self.about, wordings_of(self._infos))
        yield from (Note("splits with no rows", split) for split in sorted(self._datasets.keys() - filled))

    def __str__(self) -> str:
        return "the dataset"

    def _stash(self, split: str, workspace: Workspace) -> Iterator[tuple[pa.Schema, _Part]]:
        first, taken = 0, set[str]()
        for batch in batches(self._datasets[split], _BATCH_ROWS):
            self._heed_names(split, batch)
            ids = row_ids(batch, split, first, self._audio["audio"], taken)
            files = [
                stash(batch.audio[column], [f"{split}/{each} ({column})" for each in ids], workspace.scratch)
                for column in self._audio.values()
            ]
            rows = batch.columns.to_pylist() if batch.columns.num_columns else [{}] * len(ids)
            yield batch.columns.schema, (rows, ids, files)
            first += len(ids)

    def _heed_names(self, split: str, batch: Batch) -> None:
        """Some steps drop a licence, and others stretch it over further rows. Ids and file names can give that away."""
        if self.about.restricted:
            return
        paths = (value["path"] or "" for values in batch.audio.values() for value in values if value)
        self._restricted = restricted_corpora((*stated_ids(batch), *paths))
        if UNKNOWN not in wordings_of(self._infos) and has_strangers(self._datasets[split], batch):
            self._infos.append(DatasetInfo())
        elif not self._restricted:
            return
        self.about = self._about()

    def _about(self) -> About:
        return combine([self.options.complete(about_of(self._infos, self.options.license)), *self._restricted])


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
