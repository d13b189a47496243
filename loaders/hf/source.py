"""A `Dataset`, an `IterableDataset` or a dict of them as a source."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from datasets import Audio, Dataset, IterableDataset

from ..archives.files import File
from ..errors import DataError, UsageError
from ..options import Options
from ..prepare.workbench import Workbench
from ..shards.index import split_name
from ..shards.sample import audio_field
from ..source import COMMON_COLUMNS, Source
from ..utterance import NO_AUDIO, Clip, Finding, Note, Omission, Utterance
from .info import about_of
from .rows import Batch, batches
from .splits import split_names
from .stash import file_name, stash

_BATCH_ROWS = 64
_ID_COLUMNS = ("id", "__key__")
_TEXT_COLUMNS = ("text", "sentence", "transcription", "transcript", "txt")
_NOT_KEPT = {*COMMON_COLUMNS, "__key__", "__url__"}


class DatasetSource(Source[Options]):
    name = "dataset"

    def __init__(self, dataset: Any, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        self._datasets = _by_split(dataset, splits)
        super().__init__(None, splits, options)
        self._datasets = {split: each for split, each in self._datasets.items() if self.wants(split)}
        self._extra_columns: dict[str, pa.DataType] = {}
        self.about = about_of([each.info for each in self._datasets.values()])
        heads = {split: head for split, each in self._datasets.items() if (head := next(batches(each, 1), None))}
        if not heads:
            raise DataError("The dataset has no rows, so there is nothing to convert.")
        self._audio = _audio_columns(heads)
        declared = [(self._datasets[split].features or {}).get(self._audio["audio"]) for split in heads]
        rates = {feature.sampling_rate if isinstance(feature, Audio) else None for feature in declared}
        if len(rates) == 1 and None not in rates:
            self.options = Options.parse({"sampling_rate": rates.pop(), **options})

    def known_splits(self) -> list[str]:
        return list(self._datasets)

    def audio_columns(self) -> list[str]:
        return list(self._audio)

    def extra_columns(self) -> dict[str, pa.DataType]:
        """Known once `utterances` has begun: without features, only the last row may show a column's type."""
        return self._extra_columns

    def utterances(self, workbench: Workbench) -> Iterator[Finding]:
        parts = [(split, *part) for split in self._datasets for part in self._stash(split, workbench)]
        self._extra_columns = _extra_columns([table.schema for _, table, _, _ in parts])
        for split, table, ids, files in parts:
            text_column = next((name for name in _TEXT_COLUMNS if name in table.column_names), "text")
            rows = table.to_pylist() if table.num_columns else [{}] * len(ids)
            for utterance_id, row, its_files in zip(ids, rows, zip(*files, strict=True), strict=True):
                audio = [Clip(file) for file in its_files if file]
                if len(audio) < len(its_files):
                    yield Omission(utterance_id, split, NO_AUDIO)
                    continue
                text, speaker = _text(row.get(text_column)), _text(row.get("speaker_id"))
                raw_text, extras = (
                    _text(row.get("raw_text", text)),
                    {name: row.get(name) for name in self._extra_columns},
                )
                yield Utterance(utterance_id, split, audio[0], text, raw_text, speaker, extras, tuple(audio[1:]))
        empty = self._datasets.keys() - {split for split, *_ in parts}
        yield from (Note("splits have no rows", split) for split in sorted(empty))

    def __str__(self) -> str:
        return "the dataset"

    def _stash(self, split: str, workbench: Workbench) -> Iterator[tuple[pa.Table, list[str], list[list[File | None]]]]:
        first, taken = 0, set[str]()
        for batch in batches(self._datasets[split], _BATCH_ROWS):
            ids = _ids(batch, split, first, self._audio["audio"], taken)
            files = [
                stash(batch.audio[column], [f"{split}/{each} ({column})" for each in ids], workbench.scratch)
                for column in self._audio.values()
            ]
            # `take` copies: a slice could keep a whole batch of audio alive.
            yield batch.columns.take(pa.array(range(len(batch.columns)), pa.int64())), ids, files
            first += len(ids)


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


def _audio_columns(heads: dict[str, Batch]) -> dict[str, str]:
    """The dataset's name for each of ours. Without a column `audio`, its first audio column becomes that."""
    (first_split, first), *_ = heads.items()
    for split, head in heads.items():
        if not head.audio:
            raise DataError(
                f"The dataset's split {split} has no audio column, only: {', '.join(head.columns.column_names)}. "
                'Make one with cast_column("audio", datasets.Audio()).'
            )
        if head.audio.keys() != first.audio.keys():
            raise DataError(f"{first_split} and {split} have different audio columns. Convert them one at a time.")
    main = "audio" if "audio" in first.audio else next(iter(first.audio))
    columns = {"audio": main} | {name: name for name in first.audio if name != main}
    fields = [audio_field(name, "flac").lower() for name in columns]
    for name, field in zip(columns, fields, strict=True):
        is_taken = name in COMMON_COLUMNS or name in first.columns.column_names or fields.count(field) > 1
        if is_taken or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,29}", name, re.ASCII):
            raise DataError(f"The dataset's column {name!r} cannot be named so in a shard. Use rename_column.")
    return columns


def _extra_columns(schemas: list[pa.Schema]) -> dict[str, pa.DataType]:
    kept = [pa.schema(field for field in schema if field.name not in _NOT_KEPT) for schema in schemas]
    try:
        schema = pa.unify_schemas(kept, promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"A column of the dataset changes its type ({error}). Give it one with cast_column.") from None
    if reserved := [name for name in schema.names if name.startswith("_")]:
        raise DataError(
            f"The dataset's column {reserved[0]!r} starts with _, as the index's own do. Use rename_column."
        )
    return {field.name: getattr(field.type, "storage_type", field.type) for field in schema}


def _ids(batch: Batch, split: str, first: int, audio_column: str, taken: set[str]) -> list[str]:
    """Without a column of ids, rows are named after their files, or else numbered."""
    if column := next((name for name in _ID_COLUMNS if name in batch.columns.column_names), None):
        ids = [_text(value) or "" for value in batch.columns[column].to_pylist()]
        if not all(ids):
            raise DataError(f"Row {first + ids.index('')} of {split} has no id. Give it one, or remove the column.")
        return ids
    ids = []
    for number, value in enumerate(batch.audio[audio_column], first):
        stem = file_name(value["path"]).rsplit(".", 1)[0] if value and value["path"] else ""
        ids.append(stem if stem and stem not in taken else f"{stem or split}-{number:08d}")
        taken.add(ids[-1])
    return ids


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
