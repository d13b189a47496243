"""Anything that yields utterances: a corpus, a manifest, earlier shards or a `datasets` object."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import pyarrow as pa

from ..audio import Segment
from ..errors import UsageError
from ..storage import Folder, Location, open_folder
from ..workers import Workers
from .about import About
from .inventory import Inventory
from .options import Options
from .splits import split_name
from .traits import Traits
from .utterance import Finding

COMMON_COLUMNS = {
    "id": pa.string(),
    "text": pa.string(),
    "raw_text": pa.string(),
    "duration": pa.float64(),
    "speaker_id": pa.string(),
}


type SegmentFinder = Callable[[Inventory], Mapping[str, list[Segment]] | None]


class Workspace(Protocol):
    """What a source may use while it looks for its utterances."""

    @property
    def scratch(self) -> Folder:
        """Workers can reach it, and it lasts until the audio has been read."""

    @property
    def workers(self) -> Workers: ...

    def open_archives(self, inventory: Inventory, find_segments: SegmentFinder) -> None:
        """Add to `inventory` what is in the archives that it could not list by itself."""


class Source[OptionsT: Options](ABC):
    name: str
    about: About = About()
    options_type: ClassVar[type[Options]] = Options
    # Raise it when a change gives other rows for the same input: caches and output folders then know.
    rules_version: ClassVar[int] = 1
    optional_splits: ClassVar[Sequence[str]] = ()  # known splits that come only when they are named

    def __init__(
        self,
        folder: Location | Folder | None,
        splits: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = None if folder is None else open_folder(folder, storage_options)
        self.options: OptionsT = self.options_type.parse(options or {})  # type: ignore[assignment]
        self.requested = tuple(dict.fromkeys(split_name(split) for split in splits or ()))
        known = self.known_splits()
        if known and (unknown := sorted({*self.requested, *self.options.limited_splits()} - set(known))):
            raise UsageError(f"{self.name} has no split {unknown[0]!r}. Choose from: {', '.join(known)}.")

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        """Of what was converted with these settings."""
        return Traits()

    def known_splits(self) -> Sequence[str] | None:
        """Every split that these options can give, or None where only the data can tell."""
        return None

    def expected_splits(self) -> Sequence[str]:
        """Those that may come, as far as can be told without reading."""
        return self.requested or [split for split in self.known_splits() or () if self.wants(split)]

    def extra_columns(self) -> dict[str, pa.DataType]:
        """The types of `Utterance.extras`."""
        return {}

    def audio_columns(self) -> list[str]:
        return ["audio"]

    @abstractmethod
    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        """In an order that depends only on the content. Those of splits that were not requested are ignored."""

    def stored_as(self) -> Mapping[str, Any]:
        """The settings with which we wrote this source's audio, if we did."""
        return {}

    def stamp(self) -> str | None:
        """Quick to get, and changes whenever the input does. None if there is no such thing."""
        return None

    def download(self, progress: bool = True) -> None:
        raise UsageError(f"There is nothing to download for {self.name}.")

    def sought(self) -> str:
        """Completes "No utterances found in <folder>: ..."."""
        return "it has no rows."

    def loose_root(self) -> Folder | None:
        """The tree that is read, and so must not be written to."""
        return self.folder

    def input_folders(self) -> Sequence[Folder]:
        """Further folders that are read. OUT may lie in one of them, but none of them in OUT."""
        return ()

    def wants(self, split: str | None) -> bool:
        return split is None or (split in self.requested if self.requested else split not in self.optional_splits)

    def settings(self) -> dict[str, Any]:
        return self.options.settings() | {"rules_version": self.rules_version}

    def schema(self) -> pa.Schema:
        return pa.schema(COMMON_COLUMNS | self.extra_columns())

    def __str__(self) -> str:
        return str(self.folder or self.name)
