"""A manifest file, a Kaldi folder or an audiofolder as a source."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import xxhash

from ..core.corpus import Finding, Source, Workspace
from ..core.errors import DataError, UsageError
from ..core.format.origins import index_in, origins_around
from ..core.storage import Folder
from .document import Document
from .extras import Extras
from .formats import FOLDER_MANIFESTS, read_manifest
from .options import ManifestOptions
from .resolved import ResolvedSplit
from .splits import split_of

_MANIFEST_NAME = re.compile(r"(?!speechshards-)[^/]+\.(csv|tsv|jsonl?)(\.gz)?", re.IGNORECASE)


class Manifest(Source[ManifestOptions]):
    """It is read when it is opened, since its columns and its licence depend on every row."""

    name = "manifest"
    folder: Folder
    options_type = ManifestOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._manifests = _find_manifests(self.folder)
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
        return None if self._manifests[0][0].url == (self.folder / "..").url else self.folder

    def input_folders(self) -> list[Folder]:
        return [folder for folder, _ in self._manifests] + [each for split in self._splits for each in split.folders]

    def sought(self) -> str:
        if set(self.requested) - set(self._names):
            return f"it holds {', '.join(self._names)}. To give its split another name, use --set split=NAME."
        return "it has no rows that can be used."

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        return chain(self._notes, *(split.findings() for split in self._splits))

    def _resolve(self, extras: Extras) -> Iterator[ResolvedSplit]:
        for folder, name in self._manifests:
            kind, listed = read_manifest(document := Document(folder, name, self.options))
            split = self.options.split or split_of(f"{folder.url}/{name}", kind, bool(origins_around([folder])))
            if split in self._names:
                raise DataError(f"{self}: two of its folders give the split {split}. Import one at a time.")
            self._names.append(split)
            if self.wants(split):
                yield ResolvedSplit(split, document, listed, extras)


def _find_manifests(path: Folder) -> list[tuple[Folder, str]]:
    """The file itself, or what makes the folder or its subfolders Kaldi data or an audiofolder."""
    parent, name = path.as_file()
    if parent.stat(name):
        return [(parent, name)]
    if marker := _marker(path):
        return [(path, marker)]
    folders, examples, is_empty = set(), set(), True
    for entry in path.walk():
        is_empty, (folder, _, name) = False, entry.name.rpartition("/")
        if name in FOLDER_MANIFESTS and folder.count("/") < 2:
            folders.add(folder)
        elif _MANIFEST_NAME.fullmatch(entry.name):
            examples.add(name)
    if tops := sorted(folder for folder in folders if folder.rpartition("/")[0] not in folders):
        return [(path / folder, str(_marker(path / folder))) for folder in tops]
    if is_empty:
        raise DataError(f"{path}: is missing or empty. Name a manifest file, a Kaldi folder or an audiofolder.")
    if index_in(path):
        raise DataError(f"{path}: is one of our output folders. Use `convert shards`, or name one manifest in it.")
    example = path.locate(min(examples, default="train.csv"))
    raise DataError(f"{path}: has no wav.scp and no metadata file. Name one manifest, such as {example}.")


def _marker(folder: Folder) -> str | None:
    return next((name for name in FOLDER_MANIFESTS if folder.stat(name)), None)
