"""An earlier output folder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..core.archives import File, LooseFile
from ..core.corpus import COMMON_COLUMNS, AttributionOptions, Clip, Finding, Note, Source, Utterance, Workspace
from ..core.format import Index, ShardFolder, checksum, sample_columns, stored_audio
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
        self._homes = {
            name: ShardFolder.of(folder, self.index.splits[name], storage_options).folder for name in self._splits
        }
        super().__init__(folder, splits, {"sampling_rate": self.index.settings["sampling_rate"], **(options or {})})
        self.about, self._notes = self.options.attribute([self.index.about], covers_all=True)

    def known_splits(self) -> list[str]:
        return list(self.index.splits)

    def audio_columns(self) -> list[str]:
        return self.index.audio_columns

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def input_folders(self) -> list[Folder]:
        return list(self._homes.values())

    def stored_as(self) -> Mapping[str, Any]:
        return self.index.settings

    def stamp(self) -> str:
        shards = [file.stamp for split in self._splits for file, _ in self._files(split)]
        return f"{checksum(self.index.encode() + ascii((self.about, shards)).encode()):016x}"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"made_from": self.index.settings}

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        yield from self.notes()
        for split in self.sharded_splits():
            for shard, rows in self.rows_by_shard(split):
                yield from self.utterances_in(split, shard, rows)

    def sharded_splits(self) -> list[str]:
        return [name for name in self.index.splits if name in self._splits]

    def notes(self) -> Iterator[Note]:
        yield from self._notes
        for name in self.index.splits:
            if name not in self._splits and self.wants(name):
                yield Note("splits left out, because they have manifests but no shards", name, None)

    def rows_by_shard(self, split: str) -> Iterator[tuple[File, pa.Table]]:
        """Some thousands at a time, in the table's order."""
        parts, rows = self.index.table_parts(self.folder, split), None
        for shard, left in self._files(split):
            while left:
                rows = rows or next(parts)
                yield shard, (taken := rows[:left])
                rows, left = rows[len(taken) :], left - len(taken)

    def utterances_in(self, split: str, shard: File, rows: pa.Table) -> Iterator[Utterance]:
        is_foreign = self.index.splits[split].tars is not None
        values = rows.select([name for name in self.index.columns if name != "duration"]).to_pylist()
        samples = (rows[name].to_pylist() for name in sample_columns(self.audio_columns(), is_foreign))
        for row, *sample in zip(values, *samples, strict=True):
            audio, *more = stored_audio(shard, sample, is_foreign)
            texts = row.pop("text"), row.pop("raw_text"), row.pop("speaker_id")
            yield Utterance(row.pop("id"), split, Clip(audio), *texts, row, tuple(map(Clip, more)))

    def _files(self, split: str) -> Iterator[tuple[File, int]]:
        """Each with the number of its utterances."""
        for shard in self.index.splits[split].shards:
            stamp = getattr(self._homes[split].stat(shard.name), "stamp", "")
            yield LooseFile(shard.name, shard.size, self._homes[split], shard.name, stamp), shard.utterances

    @cached_property
    def _extra_columns(self) -> dict[str, pa.DataType]:
        schema = self.index.schema(self.folder, self._splits[0])
        return {name: schema.field(name).type for name in self.index.columns if name not in COMMON_COLUMNS}
