"""An earlier output folder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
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
from .read import is_intact
from .sample import audio_offsets, checksum


@dataclass(slots=True, eq=False)
class StoredAudio(Extent):
    """One audio member, read only if its whole sample matches the checksum."""

    sample_offset: int
    sample_size: int
    sample_checksum: int

    @property
    def is_seekable(self) -> bool:
        return False

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        return self.parent.stored_ranges(self.sample_offset, self.sample_offset + self.sample_size)

    def _read(self, start: int, size: int) -> bytes:
        data = self.parent.read(self.sample_offset, self.sample_size)
        if not is_intact(data, self.sample_size, self.sample_checksum):
            raise DamageError("it does not match its checksum in the index")
        start += self.offset - self.sample_offset
        return data[start : start + size]


def sample_columns(audio_columns: list[str]) -> list[str]:
    return ["id", OFFSET, SIZE, CHECKSUM, *map(size_column, audio_columns)]


def stored_audio(shard: File, sample: Sequence[Any]) -> list[StoredAudio]:
    """The member of each audio column, given a row's `sample_columns`."""
    utterance_id, offset, size, expected, *sizes = sample
    path, places = f"{shard.path}/{utterance_id}", zip(sizes, audio_offsets(offset, sizes), strict=True)
    return [StoredAudio(path, length, shard, start, offset, size, expected) for length, start in places]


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
        for name in self.index.splits:
            if name in self._splits:
                yield from self._split_utterances(name)
            elif self.wants(name):
                yield Note("splits left out, because they have manifests but no shards", name, None)

    def _split_utterances(self, split: str) -> Iterator[Utterance]:
        shards = chain.from_iterable(
            repeat(self._file(each), each.utterances) for each in self.index.splits[split].shards
        )
        for batch in self.index.table_parts(self.folder, split):
            values = batch.select([name for name in self.index.columns if name != "duration"]).to_pylist()
            samples = (batch[name].to_pylist() for name in sample_columns(self.audio_columns()))
            for row, *sample in zip(values, *samples, strict=True):
                audio, *more = stored_audio(next(shards), sample)
                texts = row.pop("text"), row.pop("raw_text"), row.pop("speaker_id")
                yield Utterance(row.pop("id"), split, Clip(audio), *texts, row, tuple(map(Clip, more)))

    def _file(self, shard: Shard) -> File:
        stamp = getattr(self.folder.stat(shard.name), "stamp", "")
        return LooseFile(shard.name, shard.size, self.folder, shard.name, stamp)

    @cached_property
    def _extra_columns(self) -> dict[str, pa.DataType]:
        schema = self.index.schema(self.folder, self._splits[0])
        return {name: schema.field(name).type for name in self.index.columns if name not in COMMON_COLUMNS}
