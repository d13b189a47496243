"""An earlier output folder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from ..core.archives import File, LooseFile
from ..core.corpus import COMMON_COLUMNS, AttributionOptions, Clip, Finding, Note, Source, Utterance, Workspace
from ..core.format import Index, Shard, checksum, sample_columns, stored_audio
from ..core.storage import Folder, Location, open_folder


class Shards(Source[AttributionOptions]):
    folder: Folder
    options_type = AttributionOptions

    def __init__(
        self,
        folder: Location | Folder,
        splits: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        folder = open_folder(folder, storage_options)
        self.index = Index.read(folder)
        self.name = self.index.source
        self._splits = self.index.sharded_splits(folder, splits)
        super().__init__(folder, splits, {"sampling_rate": self.index.settings["sampling_rate"], **(options or {})})
        self.about, self._notes = self.options.attribute([self.index.about], covers_all=True)

    def known_splits(self) -> list[str]:
        return list(self.index.splits)

    def audio_columns(self) -> list[str]:
        return self.index.audio_columns

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def stored_as(self) -> Mapping[str, Any]:
        return self.index.settings

    def stamp(self) -> str:
        shards = [self._file(shard).stamp for split in self._splits for shard in self.index.splits[split].shards]
        return f"{checksum(self.index.encode() + ascii((self.about, shards)).encode()):016x}"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"made_from": self.index.settings}

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        yield from self._notes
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
