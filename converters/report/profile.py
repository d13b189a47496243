"""What the index tells of a dataset's utterances. Transcripts are measured a part at a time, and not kept."""

import re
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.corpus import traits_of
from ...loaders.core.format import Index, as_array, hash_column
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table
from .characters import Alphabet

TRAINING, EVALUATION, NEITHER = range(3)
QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}

# Evaluation comes first for Kaldi's `train_dev`. Common Voice's `validated` holds all of its other splits.
_ROLES = {EVALUATION: r"(?<![a-z])(dev|val(?!idated)|test|eval)", TRAINING: r"(?<![a-z])train", NEITHER: ""}
_PARTS_AT_ONCE = 16  # a table takes large parts five times as fast


class Profile:
    """`rows` has every utterance, training first, under names of ours, so that no query holds users' text.

    Its columns are `id`, `speaker_id`, `duration`, `recording` if there is one, `hash_0` and on for the audio columns,
    `split` (its number in `splits`) and `role`; and of the text, `characters`, `doubled` and `has_words`.
    """

    def __init__(self, folder: Folder, index: Index) -> None:
        self.index, self.traits = index, traits_of(index.source, index.settings)
        self.splits = sorted(index.splits, key=role_of)
        self.alphabets = {name: Alphabet() for name in self.splits}
        columns = {name: name for name in ("id", "speaker_id", "duration")}
        for name in (self.traits.recording_column, "recording_id", "conversation_id"):
            if name and name in index.columns:
                columns.setdefault("recording", name)
        columns |= {f"hash_{number}": hash_column(name) for number, name in enumerate(index.audio_columns)}
        parts = (
            self._measured(name, part, columns)
            for name in self.splits
            for part in index.table_parts(folder, name, [*columns.values(), "text"])
        )
        self.rows = Table(map(pa.concat_tables, batched(parts, _PARTS_AT_ONCE, strict=False)))
        totals = self.rows.select("""
            SELECT count(DISTINCT speaker_id) AS speakers, count(characters) AS texts
            FROM rows GROUP BY split ORDER BY split""")
        self.totals = dict(zip(self.splits, totals.read().to_pylist(), strict=True))

    def named(self, *roles: int) -> list[str]:
        return [name for name in self.splits if role_of(name) in roles]

    def describe(self, name: str) -> dict[str, Any]:
        split = self.index.splits[name]
        quantiles = np.quantile(self.timing(name)[0], [*QUANTILES.values()])  # DuckDB's cannot spill to disk
        return {
            "role": ("training", "evaluation", None)[role_of(name)],
            "utterances": split.utterances,
            "hours": split.seconds / 3600,
            "speakers": self.totals[name]["speakers"] or None,
            "shards": len(split.shards),
            "bytes": sum(shard.size for shard in split.shards) or None,
            "duration": dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
            "sampling_rates": split.sampling_rates,
            "channels": split.channels,
            "remarks": split.remarks,
            "formats": split.formats,
            "characters": self.alphabets[name].counts(),
        }

    def timing(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each utterance's seconds, and its characters a second, which are NaN if it has no words."""
        rows = self.rows.select(f"""
            SELECT duration, if(has_words, characters / duration, 'nan') AS rate
            FROM rows WHERE split = {self.splits.index(name)}""")
        return as_array(rows.column("duration")), as_array(rows.column("rate"))

    def speakers(self, name: str) -> pa.Table:
        """Each `speaker_id` with its `hours`, the most first."""
        return self.rows.select(f"""
            SELECT speaker_id, sum(duration) / 3600 AS hours
            FROM rows WHERE split = {self.splits.index(name)} AND speaker_id NOTNULL
            GROUP BY speaker_id ORDER BY hours DESC, speaker_id""").read()

    def _measured(self, name: str, part: pa.Table, columns: dict[str, str]) -> pa.Table:
        measures = {
            "split": pa.Array.from_dlpack(np.full(len(part), self.splits.index(name), np.int16)),
            "role": pa.Array.from_dlpack(np.full(len(part), role_of(name), np.int8)),
            "characters": pc.utf8_length(part["text"]),
            "doubled": pa.Array.from_dlpack(self.alphabets[name].add(part)),
            "has_words": pc.binary_length(pc.utf8_trim_whitespace(part["text"])).cast(pa.bool_()),
        }
        return pa.Table.from_pydict({ours: part[theirs] for ours, theirs in columns.items()} | measures)


def role_of(split: str) -> int:
    return next(role for role, pattern in _ROLES.items() if re.search(pattern, split.lower()))
