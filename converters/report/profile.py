"""What the index tells of one split. Transcripts are measured a part at a time, and not kept."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.format import Index, Split, hash_column
from ...loaders.core.storage import Folder
from ...loaders.core.tables.paged import PagedTable
from .characters import Alphabet

TRAINING, EVALUATION = "training", "evaluation"
QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}

# Evaluation comes first for Kaldi's `train_dev`. Common Voice's `validated` holds all of its other splits.
_ROLES = {EVALUATION: r"(?<![a-z])(dev|val(?!idated)|test|eval)", TRAINING: r"(?<![a-z])train"}


@dataclass(frozen=True)
class Profile:
    """`table` is shared by all splits. For the text it has `characters`, `repeats` and `is_blank`."""

    name: str
    split: Split
    table: PagedTable
    first: int  # this split's rows follow from here, in stored order
    characters: dict[str, int]
    example_rows: dict[str, int]  # for each character, a row that has it
    has_text: bool

    @classmethod
    def read(cls, folder: Folder, index: Index, name: str, table: PagedTable) -> Profile:
        columns = ["id", "speaker_id", "duration", *map(hash_column, index.audio_columns), *recording_columns(index)]
        alphabet, first, has_text = Alphabet(), len(table), False
        for part in index.table_parts(folder, name, [*columns, "text"]):
            lengths, repeats = alphabet.add(texts := part["text"].combine_chunks())
            is_blank = pc.or_(pc.utf8_is_space(texts).fill_null(False), pa.array(lengths == 0))
            measures = {"characters": lengths, "repeats": repeats.astype(np.int32), "is_blank": is_blank}
            table.append(pa.table({column: part[column] for column in columns} | measures))
            has_text |= texts.null_count < len(texts)
        return cls(name, index.splits[name], table, first, alphabet.counts(), alphabet.example_rows, has_text)

    @property
    def role(self) -> str | None:
        return role_of(self.name)

    def parts(self, *columns: str) -> Iterator[pa.Table]:
        return self.table.parts(columns, self.first, self.first + self.split.utterances)

    def __getitem__(self, column: str) -> np.ndarray:
        return np.concatenate([part[column].to_numpy() for part in self.parts(column)])

    def id_at(self, row: int) -> str:
        return self.table.column("id", self.first + row, self.first + row + 1)[0].as_py()

    @cached_property
    def speakers(self) -> pa.Table:
        """Each `speaker_id` with the sum of its `duration`, the longest first."""
        held: list[pa.Table] = []  # the sums so far, then the rows to be added
        for part in self.parts("speaker_id", "duration"):
            held.append(part.drop_null())
            if sum(map(len, held)) > 8 * len(held[0]):
                held = [_summed(held)]
        return _summed(held).sort_by([("duration", "descending"), ("speaker_id", "ascending")])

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


def role_of(split: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, split.lower())), None)


def recording_columns(index: Index) -> list[str]:
    """The column, if any, that names the longer recording that an utterance was cut from."""
    # Elsewhere a chapter is often a number within its book, or is read by several people.
    names = ["chapter_id"] if index.source == "librispeech" else ["recording_id", "conversation_id"]
    return [name for name in names if name in index.columns][:1]


def _summed(parts: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(parts).group_by("speaker_id", use_threads=False).aggregate([("duration", "sum")])
    return sums.rename_columns(["speaker_id", "duration"])
