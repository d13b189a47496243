"""What the index tells of one split. Transcripts are measured a batch at a time, and not kept."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...loaders.shards.index import Index, Split, hash_column
from ...loaders.storage.folder import Folder
from .characters import Alphabet

TRAINING, EVALUATION = "training", "evaluation"
QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}

# Evaluation comes first for Kaldi's `train_dev`. Common Voice's `validated` holds all of its other splits.
_ROLES = {EVALUATION: r"(?<![a-z])(dev|val(?!idated)|test|eval)", TRAINING: r"(?<![a-z])train"}
_BATCH = 4096


@dataclass(frozen=True)
class Profile:
    """`rows` is in stored order. For the text it has `characters`, `repeats` and `is_blank`."""

    name: str
    split: Split
    rows: pa.Table
    characters: dict[str, int]
    example_rows: dict[str, int]  # for each character, a row that has it
    has_text: bool

    @classmethod
    def read(cls, folder: Folder, index: Index, name: str) -> "Profile":
        columns = ["id", "speaker_id", "duration", *map(hash_column, index.audio_columns), *recording_columns(index)]
        alphabet, parts, has_text = Alphabet(), [], False
        for batch in read_batches(folder, index.splits[name], [*columns, "text"]):
            lengths, repeats = alphabet.add(texts := batch["text"])
            is_blank = pc.or_(pc.utf8_is_space(texts).fill_null(False), pa.array(lengths == 0))
            measures = {"characters": lengths, "repeats": repeats.astype(np.int32), "is_blank": is_blank}
            parts.append(pa.table({column: batch[column] for column in columns} | measures))
            has_text |= texts.null_count < len(texts)
        return cls(
            name, index.splits[name], pa.concat_tables(parts), alphabet.counts(), alphabet.example_rows, has_text
        )

    @property
    def role(self) -> str | None:
        return next((role for role, pattern in _ROLES.items() if re.search(pattern, self.name.lower())), None)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def id_at(self, row: int) -> str:
        return self.rows["id"][row].as_py()

    @cached_property
    def speakers(self) -> pa.Table:
        """Each `speaker_id` with its `duration_sum`, the longest first."""
        known = self.rows.select(["speaker_id", "duration"]).drop_null()
        sums = known.group_by("speaker_id", use_threads=False).aggregate([("duration", "sum")])
        return sums.sort_by([("duration_sum", "descending"), ("speaker_id", "ascending")])

    def speaking_rates(self) -> np.ndarray:
        """Characters a second, spaces included. NaN where there is no text."""
        return np.where(self["is_blank"], np.nan, self["characters"] / self["duration"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "role": self.role,
            "utterances": self.split.utterances,
            "hours": self.split.seconds / 3600,
            "speakers": len(self.speakers) or None,
            "shards": len(self.split.shards),
            "bytes": sum(shard.size for shard in self.split.shards) or None,
            "duration": dict(
                zip(QUANTILES, np.quantile(self["duration"], [*QUANTILES.values()]).tolist(), strict=True)
            ),
            "sampling_rates": self.split.sampling_rates,
            "formats": self.split.formats,
            "characters": self.characters,
        }


def recording_columns(index: Index) -> list[str]:
    """The column, if any, that names the longer recording that an utterance was cut from."""
    # Elsewhere a chapter is often a number within its book, or is read by several people.
    names = ["chapter_id"] if index.source == "librispeech" else ["recording_id", "conversation_id"]
    return [name for name in names if name in index.columns][:1]


def read_batches(folder: Folder, split: Split, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(pa.BufferReader(split.table.read(folder)), pre_buffer=False)
    return file.iter_batches(_BATCH, columns=columns, use_threads=False)
