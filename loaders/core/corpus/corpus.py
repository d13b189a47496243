"""A published corpus: a source whose files are known by name, wherever they lie under DATA_DIR."""

import re
from abc import abstractmethod
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import xxhash

from ..archives import File, FileDict, LooseFile
from ..audio import Segment
from ..errors import DataError
from ..storage import Download, Folder, fetch
from .inventory import Inventory, Role, archive_stem, is_needed
from .options import Options
from .source import Source, Workspace
from .texts import TextReader
from .utterance import NO_AUDIO, NO_WORDS, UNMENTIONED, Clip, Finding, Omission, Utterance, damage

_OTHER_ARCHIVE = re.compile(r"\.(7z|rar|iso|tar\.(br|lz|lz4|lzma|lzo|z))$", re.IGNORECASE)


class Corpus[OptionsT: Options](Source[OptionsT], TextReader):
    folder: Folder
    follows_links = True  # in a tar, which takes a second pass
    defers_text = False  # set by a stream, which wants its first row soon
    LATER = "\0"  # `read` may then give this as a text, which `normalize` makes once the row's turn has come

    @abstractmethod
    def role(self, path: str) -> Role | None:
        """What the file is, going by its path. None for files that the requested splits do not need."""

    @abstractmethod
    def read(self, inventory: Inventory) -> Iterator[Finding]:
        """Pair the transcripts with the recordings."""

    def normalize(self, raw_text: str) -> str:
        return raw_text

    def needs_archive(self, stem: str) -> bool:
        """False where an archive's name, such as `dev_clean`, shows that the requested splits need nothing in it."""
        return True

    def spare_endings(self, texts: Container[str]) -> tuple[str, ...]:
        """Those of files in zips, such as `.txt`, that the texts found so far make unnecessary."""
        return ()

    def segments(self, inventory: Inventory) -> Mapping[str, list[Segment]] | None:
        """What to encode on the pass that lists a tar, by role name. None is every recording, whole.

        It only saves time: what it leaves out and `read` then yields is taken on a second pass.
        """
        return None

    def downloads(self) -> list[Download]:
        """What the requested splits need that is openly available."""
        return []

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        inventory = self._inventory()
        workspace.open_archives(inventory, self.segments)
        lacks_audio = False
        for finding in self.read(inventory):
            if isinstance(finding, Omission) and finding.reason == NO_AUDIO:
                lacks_audio = True
            yield finding
        yield from inventory.misnamed() if lacks_audio else ()
        yield from dict.fromkeys(inventory.findings)
        yield from (fault for fault in inventory.unreadable.values() if fault.id is None)

    def stamp(self) -> str:
        digest = xxhash.xxh3_128()
        for file in self._loose_files.values():
            digest.update(ascii((file.path, file.stamp)).encode())
        return digest.hexdigest()

    def download(self, progress: bool = True) -> None:
        try:
            inventory = self._inventory()
        except DataError:  # DATA_DIR does not exist yet
            inventory = Inventory(self)
        for download in self.downloads():
            is_unpacked = any(name.startswith(download.provides) for name in chain(inventory.audio, inventory.texts))
            if not is_unpacked and archive_stem(download.name) not in inventory.archive_stems:
                fetch(download, self.folder, progress)
        self.__dict__.pop("_loose_files", None)

    def pair(
        self,
        inventory: Inventory,
        audio: str,
        split: str,
        text: str,
        raw_text: str,
        speaker_id: str | None,
        **extras: Any,
    ) -> Utterance | Omission:
        """A transcript with the whole recording of that name, which ends in the id. Or else what it lacks."""
        its_id = audio.rpartition("/")[2]
        if not (file := inventory.audio.claim(audio)):
            return Omission(its_id, split, NO_AUDIO)
        if not text:
            return Omission(its_id, split, NO_WORDS)
        return Utterance(its_id, split, Clip(file), text, raw_text, speaker_id, extras)

    def untranscribed(self, inventory: Inventory, audio: File, text: str, its_id: str, split: str | None) -> Omission:
        """For a recording that the text of that name should have mentioned. An unreadable text takes the blame."""
        if text not in inventory.unreadable:
            return damage(audio.path, UNMENTIONED, its_id, split)
        inventory.unreadable[text] = fault = inventory.unreadable[text]._replace(id=its_id, split=split)
        return fault

    def require_transcripts(self, inventory: Inventory, prefix: str = "") -> None:
        """One error for audio that comes without any text whose name starts so, in place of one for each recording."""
        if inventory.audio and not inventory.findings and not any(name.startswith(prefix) for name in inventory.texts):
            raise self.no_transcripts()

    def no_transcripts(self) -> DataError:
        is_one_file = next(iter(self.folder.walk()), None) is None
        remedy = ", which is one file. Give its folder instead" if is_one_file else ""
        return DataError(f"No transcripts found in {self}{remedy}: {self.sought()}")

    def _inventory(self) -> Inventory:
        inventory = Inventory(self)
        inventory.add(self._loose_files.values())
        return inventory

    @cached_property
    def _loose_files(self) -> FileDict:
        files, is_empty, unreadable = FileDict(), True, None
        for file in self._walk():
            is_empty = False
            if is_needed(file.path, self):
                files.add(file.path, file)
            elif _OTHER_ARCHIVE.search(file.path):
                unreadable = file.path
        if unreadable and not files:
            raise DataError(
                f"{unreadable}: only zips, and tars that are plain or compressed by gzip, bzip2, xz or zstd, can be "
                "read. Unpack this archive first."
            )
        if is_empty:
            raise DataError(f"No utterances found in {self.folder}, which is missing or empty: {self.sought()}")
        return files

    def _walk(self) -> Iterator[File]:
        """Paths start with DATA_DIR's own name, which can be all that tells the subset."""
        (parent, top), entry = self.folder.as_file(), None
        for entry in self.folder.walk():
            yield LooseFile(f"{top}/{entry.name}", entry.size, self.folder, entry.name, entry.stamp)
        if not entry and (entry := parent.stat(top)):
            yield LooseFile(top, entry.size, parent, entry.name, entry.stamp)

    def __getstate__(self) -> dict[str, Any]:
        """Workers need the rules, not the listing."""
        return {key: value for key, value in self.__dict__.items() if key != "_loose_files"}
