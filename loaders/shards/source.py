"""An earlier output folder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..archives.files import Extent, File, LooseFile
from ..attribution import AttributionOptions
from ..errors import DamageError
from ..prepare.workbench import Workbench
from ..source import COMMON_COLUMNS, Source
from ..storage.folder import Folder
from ..utterance import Clip, Finding, Note, Utterance
from .index import CHECKSUM, OFFSET, SIZE, Index, Shard, size_column
from .read import is_intact, shard_rows
from .sample import audio_offsets, checksum

_BATCH = 8192


@dataclass(slots=True, eq=False)
class StoredAudio(Extent):
    """One audio member, read only if its whole sample matches the checksum."""

    sample_offset: int
    sample_size: int
    sample_checksum: int

    @property
    def is_seekable(self) -> bool:
        return False

    def _read(self, start: int, size: int) -> bytes:
        data = self.parent.read(self.sample_offset, self.sample_size)
        if not is_intact(data, self.sample_size, self.sample_checksum):
            raise DamageError("it does not match its checksum in the index")
        start += self.offset - self.sample_offset
        return data[start : start + size]


def stored_audio(shard: File, rows: pa.Table, audio_columns: list[str]) -> Iterator[list[StoredAudio]]:
    """For each of a shard's rows, the member of each audio column."""
    columns = ("id", OFFSET, SIZE, CHECKSUM, *map(size_column, audio_columns))
    for utterance_id, offset, size, expected, *sizes in zip(*(rows[name].to_pylist() for name in columns), strict=True):
        path = f"{shard.path}/{utterance_id}"
        places = zip(sizes, audio_offsets(offset, sizes), strict=True)
        yield [StoredAudio(path, length, shard, start, offset, size, expected) for length, start in places]


class Shards(Source[AttributionOptions]):
    folder: Folder
    options_type = AttributionOptions

    def __init__(self, folder: Folder, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        self.index = Index.read(folder)
        self.name = self.index.source
        self._splits = self.index.sharded_splits(folder, splits)
        super().__init__(folder, splits, options)
        self.about = self.options.complete(self.index.about)

    def known_splits(self) -> list[str]:
        return list(self.index.splits)

    def audio_columns(self) -> list[str]:
        return self.index.audio_columns

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def stamp(self) -> str:
        shards = [self._file(shard).stamp for split in self._splits for shard in self.index.splits[split].shards]
        return f"{checksum(self.index.encode() + ascii((self.about, shards)).encode()):016x}"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"made_from": self.index.settings}

    def utterances(self, workbench: Workbench) -> Iterator[Finding]:
        yield from self.options.overruled(self.about)
        for name, split in self.index.splits.items():
            if name in self._splits:
                for shard, rows in shard_rows(split.shards, self.index.read_table(self.folder, name)):
                    yield from self._shard_utterances(name, self._file(shard), rows)
            elif self.wants(name):
                yield Note("splits left out, because they have manifests but no shards", name, None)

    def _shard_utterances(self, split: str, shard: File, rows: pa.Table) -> Iterator[Utterance]:
        for first in range(0, len(rows), _BATCH):
            batch = rows.slice(first, _BATCH)
            values = batch.select([name for name in self.index.columns if name != "duration"]).to_pylist()
            for row, (audio, *more) in zip(values, stored_audio(shard, batch, self.audio_columns()), strict=True):
                texts = row.pop("text"), row.pop("raw_text"), row.pop("speaker_id")
                yield Utterance(row.pop("id"), split, Clip(audio), *texts, row, tuple(map(Clip, more)))

    def _file(self, shard: Shard) -> File:
        stamp = getattr(self.folder.stat(shard.name), "stamp", "")
        return LooseFile(shard.name, shard.size, self.folder, shard.name, stamp)

    @cached_property
    def _extra_columns(self) -> dict[str, pa.DataType]:
        schema = self.index.read_table(self.folder, self._splits[0], self.index.columns).schema
        return {field.name: field.type for field in schema if field.name not in COMMON_COLUMNS}
