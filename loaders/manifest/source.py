"""A manifest file, a Kaldi folder, an audiofolder or a folder of Parquet files as a source."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
import xxhash

from ..core.corpus import Finding, Source, Workspace
from ..core.corpus.extras import Extras
from ..core.errors import DataError, UsageError
from ..core.format.origins import origins_around
from ..core.storage import Folder
from .document import Document
from .finding import find_manifests, split_of
from .formats import read_manifest
from .options import ManifestOptions
from .resolved import ResolvedSplit


class Manifest(Source[ManifestOptions]):
    """It is read when it is opened, since its columns and its licence depend on every row."""

    name = "manifest"
    folder: Folder
    options_type = ManifestOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._manifests = find_manifests(self.folder)
        if self.options.split and len(self._manifests) > 1:
            raise UsageError(f"{self} holds several splits, so split= cannot name them. Import one at a time.")
        self._names: list[str] = []
        self._splits = splits = list(self._resolve(extras := Extras()))
        pairings = {tuple(split.more_audio) for split in splits if split.more_audio is not None}
        if len(pairings) > 1:
            raise DataError(f"{self}: its splits have different audio columns. Import one at a time.")
        self._audio_columns = ["audio", *next(iter(pairings), ())]
        self._extra_columns = extras.settle(
            lambda: chain.from_iterable(split.extra_fields() for split in splits), self._audio_columns
        )
        self.about, self._notes = self.options.attribute(origins_around(self.input_folders()), covers_all=False)

    def expected_splits(self) -> list[str]:
        return list(filter(self.wants, self._names))

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def audio_columns(self) -> list[str]:
        return self._audio_columns

    def stamp(self) -> str:
        return xxhash.xxh3_128_hexdigest(ascii((self.options, self.about, [s.stamp for s in self._splits])).encode())

    def loose_root(self) -> Folder | None:
        return None if self._manifests[0].folder.url == (self.folder / "..").url else self.folder

    def input_folders(self) -> list[Folder]:
        return [each.folder for each in self._manifests] + [each for split in self._splits for each in split.folders]

    def sought(self) -> str:
        if set(self.requested) - set(self._names):
            return f"it holds {', '.join(self._names)}. To give its split another name, use --set split=NAME."
        return "it has no rows that can be used."

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        return chain(self._notes, *(split.findings() for split in self._splits))

    def _resolve(self, extras: Extras) -> Iterator[ResolvedSplit]:
        for folder, (name, *more), split in self._manifests:
            kind, listed = read_manifest(document := Document(folder, name, self.options))
            listed = chain(listed, chain.from_iterable(read_manifest(replace(document, name=each))[1] for each in more))
            split = (
                self.options.split or split or split_of(f"{folder.url}/{name}", kind, bool(origins_around([folder])))
            )
            if split in self._names:
                raise DataError(f"{self}: two of its folders give the split {split}. Import one at a time.")
            self._names.append(split)
            if self.wants(split):
                yield ResolvedSplit(split, document, listed, extras)
