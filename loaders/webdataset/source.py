"""Other people's tars as a source."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..core.archives import CompressedTarMember, Extent, LooseFile
from ..core.corpus import Clip, Finding, Source, Utterance, Workspace
from ..core.corpus.imported import split_of_shard
from ..core.digest import digest
from ..core.format import origins_around
from ..core.storage import Folder
from .contents import Contents, Row
from .finding import find_tars
from .options import TarOptions


class WebDataset(Source[TarOptions]):
    """Its columns are known once `read` or `utterances` has begun."""

    name = "webdataset"
    folder: Folder
    options_type = TarOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.root, tars = find_tars(self.folder)
        self._splits = defaultdict[str, list[LooseFile]](list)
        for tar in tars:
            self._splits[self.options.split or split_of_shard(f"{self.root.name}/{tar.path}")].append(tar)
        self.tars = {split: self._splits[split] for split in sorted(self._splits) if self.wants(split)}
        self._audio_columns, self._extra_columns = ["audio"], dict[str, pa.DataType]()
        self.about, self.notes = self.options.attribute(origins_around(self.input_folders()), covers_all=False)

    def expected_splits(self) -> list[str]:
        return list(self.tars)

    def audio_columns(self) -> list[str]:
        return self._audio_columns

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def stamp(self) -> str:
        return digest(self.options, self.about, [(tar.path, tar.stamp) for tars in self.tars.values() for tar in tars])

    def loose_root(self) -> Folder | None:
        return self.root if self.root is self.folder else None

    def input_folders(self) -> list[Folder]:
        names = {tar.path.rpartition("/")[0] for tars in self.tars.values() for tar in tars}
        return [self.root / name if name else self.root for name in sorted(names)]

    def sought(self) -> str:
        if set(self.requested) - self._splits.keys():
            return f"it holds {', '.join(self._splits)}. To give its tars another split, use --set split=NAME."
        return "expected tars in which each utterance is adjacent members, such as KEY.mp3 and KEY.json."

    def read(self, workspace: Workspace, measures: bool) -> Contents:
        contents = Contents(str(self), self.tars, self.options, workspace, measures)
        self._audio_columns, self._extra_columns = contents.audio_columns, contents.extra_columns
        return contents

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        yield from self.notes
        contents = self.read(workspace, measures=False)
        for split in self.tars:
            for finding in contents.findings(split):
                yield _utterance(finding, split, contents) if isinstance(finding, Row) else finding


def _utterance(row: Row, split: str, contents: Contents) -> Utterance:
    tar, sample, common, extras = row
    kind = CompressedTarMember if tar in contents.compressed else Extent
    audio, *more = (
        Clip(kind(f"{tar.path}/{sample.key}.{each.field}", each.size, tar, each.offset)) for each in sample.audio
    )
    return Utterance(split=split, audio=audio, extras=extras, more_audio=tuple(more), **common)
