"""An earlier output folder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..archives.files import Extent, LooseFile
from ..errors import DamageError
from ..options import Options
from ..prepare.workbench import Workbench
from ..source import COMMON_COLUMNS, Source
from ..storage.folder import Folder
from ..utterance import Clip, Finding, Utterance
from .index import CHECKSUM, OFFSET, SIZE, Index, size_column
from .read import is_intact, shard_rows
from .sample import checksum, parse_sample


@dataclass(slots=True, eq=False)
class _SampleAudio(Extent):
    """One audio member, read only if its whole sample matches the checksum."""

    sample_size: int
    sample_checksum: int
    number: int

    @property
    def is_seekable(self) -> bool:
        return False

    def _read(self, start: int, size: int) -> bytes:
        data = self.parent.read(self.offset, self.sample_size)
        if not is_intact(data, self.sample_size, self.sample_checksum):
            raise DamageError("it does not match its checksum in the index")
        return bytes(parse_sample(data).audio[self.number][start : start + size])


class Shards(Source[Options]):
    folder: Folder

    def __init__(self, folder: Folder, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        self.index = Index.read(folder)
        self.name, self.about = self.index.source, self.index.about
        self._splits = self.index.sharded_splits(folder, splits)
        super().__init__(folder, splits, options)

    def known_splits(self) -> list[str]:
        return list(self.index.splits)

    def audio_columns(self) -> list[str]:
        return self.index.audio_columns

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def stamp(self) -> str:
        return f"{checksum(self.index.encode()):016x}"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"made_from": self.index.settings}

    def utterances(self, workbench: Workbench) -> Iterator[Finding]:
        columns = self.index.audio_columns
        for split in self._splits:
            table = self.index.read_table(self.folder, split)
            for shard, rows in shard_rows(self.index.splits[split].shards, table):
                stamp = self.index.splits[split].table.checksum + getattr(self.folder.stat(shard.name), "stamp", "")
                file = LooseFile(shard.name, shard.size, self.folder, shard.name, stamp)
                for row in rows.to_pylist():
                    place = file, row[OFFSET], row[SIZE], row[CHECKSUM]
                    audio, *more = (
                        Clip(_SampleAudio(f"{shard.name}/{row['id']} ({name})", row[size_column(name)], *place, number))
                        for number, name in enumerate(columns)
                    )
                    extras = {name: row[name] for name in self._extra_columns}
                    texts = row["text"], row["raw_text"]
                    yield Utterance(row["id"], split, audio, *texts, row["speaker_id"], extras, tuple(more))

    @cached_property
    def _extra_columns(self) -> dict[str, pa.DataType]:
        schema = self.index.read_table(self.folder, self._splits[0], self.index.columns).schema
        return {field.name: field.type for field in schema if field.name not in COMMON_COLUMNS}
