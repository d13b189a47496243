"""A split's table as manifests see it: each utterance with the place of its audio."""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import pyarrow as pa

from ...loaders.core.audio import Form, stored_size
from ...loaders.core.format import (
    FRAMES,
    NUM_CHANNELS,
    OFFSET,
    RATE,
    SHARD,
    Index,
    audio_offsets,
    path_column,
    size_column,
)
from ...loaders.core.tables import Table

_COMMON = ("id", "text", "speaker_id", "duration", FRAMES, RATE)


class Place(NamedTuple):
    file: str  # a name in the output folder, or a source file's absolute path or URL
    size: int | None  # of the audio; unknown for loose FLAC
    offset: int | None = None  # of the audio, where the file is a shard

    @property
    def is_source(self) -> bool:
        return self.file.startswith("/") or "://" in self.file


class Row(NamedTuple):
    id: str
    text: str | None
    speaker: str | None
    duration: float
    frames: int
    rate: int
    channels: int
    gender: str | None  # f or m
    phones: str | None
    language: str | None
    places: tuple[Place, ...]  # one for each audio column

    @property
    def audio(self) -> Place:
        return self.places[0]


def read_rows(index: Index, split: str, table: Table) -> Iterator[Row]:
    wanted = {*_COMMON, "gender", "phones", "language", NUM_CHANNELS.name, SHARD, OFFSET}
    wanted.update(name(column) for column in index.audio_columns for name in (path_column, size_column))
    for batch in table.parts([name for name in table.schema.names if name in wanted]):
        common = (batch[name].to_pylist() for name in _COMMON)
        channels = batch[NUM_CHANNELS.name].to_pylist() if NUM_CHANNELS in batch.schema else [1] * len(batch)
        genders = (gender if gender in ("f", "m") else None for gender in _strings(batch, "gender"))
        places = zip(*_places(index, split, batch), strict=True)
        labels = genders, _strings(batch, "phones"), _strings(batch, "language")
        yield from map(Row, *common, channels, *labels, places, strict=True)


def _strings(batch: pa.Table, column: str) -> list[Any]:
    is_there = column in batch.column_names and batch[column].type == pa.string()
    return batch[column].to_pylist() if is_there else [None] * len(batch)


def _places(index: Index, name: str, batch: pa.Table) -> Iterator[Iterator[Place]]:
    split, columns = index.splits[name], index.audio_columns
    if split.loose_audio:
        ids, frames, rates = (batch[name].to_pylist() for name in ("id", FRAMES, RATE))
        sizes = list(map(partial(stored_size, str(split.loose_format)), frames, map(Form, rates), strict=True))
        for column in columns:
            yield map(Place, map(split.loose_name, ids, repeat(column)), sizes, strict=True)
    elif split.shards:
        files = [split.shards[number].name for number in batch[SHARD].to_pylist()]
        members = [batch[size_column(column)].to_numpy() for column in columns]
        for member, offsets in zip(members, audio_offsets(batch[OFFSET].to_numpy(), members), strict=True):
            yield map(Place, files, member.tolist(), offsets.tolist(), strict=True)
    else:
        for column in columns:
            paths, sizes = (batch[name(column)].to_pylist() for name in (path_column, size_column))
            yield map(Place, paths, sizes, strict=True)
