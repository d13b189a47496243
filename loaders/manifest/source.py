"""A manifest file, a Kaldi folder or an audiofolder as a source."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
import xxhash

from ..core.corpus import Finding, Source, Utterance, Workspace
from ..core.errors import DataError, UsageError
from ..core.format.origins import origins_around
from ..core.storage import Folder
from .document import Document
from .extras import Extras
from .formats import find_manifests, read_manifest
from .options import ManifestOptions
from .reading import Reading
from .splits import split_of


class Manifest(Source[ManifestOptions]):
    """It is read when it is opened, since its columns and its licence depend on every row."""

    name = "manifest"
    folder: Folder
    options_type = ManifestOptions

    def __init__(self, folder: Folder, splits: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        super().__init__(folder, splits, options)
        self._manifests = find_manifests(folder)
        if self.options.split and len(self._manifests) > 1:
            raise UsageError(f"{folder} holds several splits, so split= cannot name them. Import one at a time.")
        self._readings: list[Reading] | None = self._read()

    def expected_splits(self) -> list[str]:
        return list(filter(self.wants, self._splits))

    def extra_columns(self) -> dict[str, pa.DataType]:
        return self._extra_columns

    def audio_columns(self) -> list[str]:
        return self._audio_columns

    def stamp(self) -> str:
        return self._stamp

    def loose_root(self) -> Folder | None:
        return None if self._manifests[0][0].url == (self.folder / "..").url else self.folder

    def input_folders(self) -> list[Folder]:
        return self._input_folders

    def sought(self) -> str:
        if set(self.requested) - set(self._splits):
            return f"it holds {', '.join(self._splits)}. To give its split another name, use --set split=NAME."
        return "it has no rows that can be used."

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        readings, self._readings = self._readings or self._read(), None
        yield from self._notes
        for reading in readings:
            yield from reading.omissions
            yield from map(self._extras.conform, chain.from_iterable(reading.batches()))

    def _read(self) -> list[Reading]:
        stamps: list[object] = [self.options]
        readings, self._extras = [], Extras()
        self._splits: list[str] = []
        for folder, name in self._manifests:
            document = Document(folder, name, self.options, stamps)
            kind, entries = read_manifest(document)
            split = self.options.split or split_of(f"{folder.url}/{name}", kind, bool(origins_around([folder])))
            if split in self._splits:
                raise DataError(f"{self.folder}: two of its folders give the split {split}. Import one at a time.")
            self._splits.append(split)
            if self.wants(split):
                readings.append(reading := Reading(document, split, entries))
                self._survey(reading, stamps)
        pairings = {tuple(reading.more_audio) for reading in readings if reading.more_audio is not None}
        if len(pairings) > 1:
            raise DataError(f"{self.folder}: its splits have different audio columns. Import one at a time.")
        self._audio_columns = ["audio", *next(iter(pairings), ())]
        self._extra_columns = self._extras.settle(lambda: _batches(readings), self._audio_columns)
        self._input_folders = [folder for folder, _ in self._manifests]
        self._input_folders += chain.from_iterable(reading.folders.values() for reading in readings)
        self.about, self._notes = self.options.attribute(origins_around(self._input_folders), covers_all=False)
        self._stamp = xxhash.xxh3_128_hexdigest(ascii((stamps, self.about)).encode())
        pa.default_memory_pool().release_unused()
        return readings

    def _survey(self, reading: Reading, stamps: list[object]) -> None:
        versions = xxhash.xxh3_128()
        for batch in reading.batches():
            self._extras.see(batch)
            files = [clip.file for each in batch for clip in each.clips]
            versions.update("".join(f"{file.path}|{file.stamp}|" for file in files).encode(errors="surrogateescape"))
        stamps.append(versions.hexdigest())


def _batches(readings: list[Reading]) -> Iterator[list[Utterance]]:
    return (batch for reading in readings for batch in reading.batches())
