"""A few utterances of a split, with their checked audio."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...loaders.core.audio import codec
from ...loaders.core.errors import DamageError
from ...loaders.core.format import (
    CHECKSUM,
    OFFSET,
    RATE,
    REMEDY,
    SHARD,
    SIZE,
    Index,
    Split,
    damaged_sample,
    is_intact,
    parse_sample,
    path_column,
    refetched,
)
from ...loaders.core.storage import Folder, open_folder
from ..verification import read_loose
from .profile import Profile

MOST_SECONDS = 30


@dataclass(frozen=True)
class Excerpt:
    label: str  # why it was chosen
    row: dict[str, Any]
    clips: dict[str, np.ndarray]  # by audio column; none if the audio lies in another bucket
    rate: int


def read_excerpts(folder: Folder, index: Index, profile: Profile) -> list[Excerpt]:
    labels, first = _choose(profile), 0
    rows: dict[int, dict[str, Any]] = {}
    for batch in index.table_parts(folder, profile.name):
        rows |= {row: batch.slice(row - first, 1).to_pylist()[0] for row in labels if 0 <= row - first < len(batch)}
        first += len(batch)
    excerpts = []
    for number, label in labels.items():
        row = rows[number]
        clips = _read_clips(folder, profile.split, row, index.audio_columns)
        beginnings = {name: clip[: MOST_SECONDS * row[RATE]].copy() for name, clip in clips.items()}
        excerpts.append(Excerpt(label, {name: row[name] for name in index.columns}, beginnings, row[RATE]))
    return excerpts


def _choose(profile: Profile) -> dict[int, str]:
    """A wrong transcript or a wrong cut is most likely at the extremes of the speaking rate."""
    rates, seconds = profile.speaking_rates(), profile["duration"]
    picks = [(np.argsort(seconds, kind="stable")[len(seconds) // 2], "Typical length")]
    if np.isnan(rates).all():
        picks += [(seconds.argmin(), "Shortest"), (seconds.argmax(), "Longest")]
    else:
        picks += [(np.nanargmax(rates), "Fastest speech"), (np.nanargmin(rates), "Slowest speech")]
    labels: dict[int, str] = {}
    for row, label in picks:
        labels.setdefault(int(row), label)
    return labels


def _read_clips(folder: Folder, split: Split, row: dict[str, Any], columns: list[str]) -> dict[str, np.ndarray]:
    if split.shards:
        shard = split.shards[row[SHARD]].name
        data = refetched(
            folder, shard, row[OFFSET], row[SIZE], row[CHECKSUM], folder.read(shard, row[OFFSET], row[SIZE])
        )
        if not is_intact(data, row[SIZE], row[CHECKSUM]):
            raise damaged_sample(folder.locate(shard), row["id"], len(data) < row[SIZE])
        return {name: codec.decode(audio)[0] for name, audio in zip(columns, parse_sample(data).audio, strict=True)}
    if split.loose_audio:
        return {name: _read_file(folder, split.loose_name(row["id"], name), row, name) for name in columns}
    # An index may come from anybody, so no address in it is visited.
    paths = {name: row[path_column(name)] for name in columns if os.path.isabs(row.get(path_column(name)) or "")}
    return {name: _read_file(open_folder("/"), path[1:], row, name) for name, path in paths.items()}


def _read_file(folder: Folder, name: str, row: dict[str, Any], column: str) -> np.ndarray:
    try:
        return codec.decode(read_loose(folder, name, row, column))[0]
    except DamageError as error:
        raise DamageError(f"{folder.locate(name)}: utterance {row['id']}: {error}. {REMEDY}") from None
