"""A published corpus: a source whose files are known by name, wherever they lie under DATA_DIR."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Any

import xxhash

from ..archives import File, FileDict, LooseFile, read_lines
from ..audio import Segment
from ..errors import DamageError, DataError
from ..storage import Download, Folder, fetch
from .inventory import Inventory, Role, archive_stem, is_needed
from .options import Options
from .source import Source, Workspace
from .utterance import NO_AUDIO, UNMENTIONED, Finding, Omission, damage

_OTHER_ARCHIVE = re.compile(r"\.(7z|rar|iso|tar\.(br|lz|lz4|lzma|lzo|z))$", re.IGNORECASE)


class Corpus[OptionsT: Options](Source[OptionsT]):
    folder: Folder

    @abstractmethod
    def role(self, path: str) -> Role | None:
        """What the file is, going by its path. None for files that the requested splits do not need."""

    @abstractmethod
    def read(self, inventory: Inventory) -> Iterator[Finding]:
        """Pair the transcripts with the recordings."""

    def needs_archive(self, stem: str) -> bool:
        """False where an archive's name, such as `dev_clean`, shows that the requested splits need nothing in it."""
        return True

    def segments(self, inventory: Inventory) -> dict[str, list[Segment]] | None:
        """For corpora of long recordings: the parts to cut from each, so that one pass over a tar is enough."""
        return None

    def downloads(self) -> list[Download]:
        """What the requested splits need that is openly available."""
        return []

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        inventory = self._inventory()
        workspace.open_archives(inventory, self.segments)
        lacks_audio = False
        for finding in self.read(inventory):
            lacks_audio |= isinstance(finding, Omission) and finding.reason == NO_AUDIO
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

    def lines(self, inventory: Inventory, name: str, encoding: str = "utf-8") -> Iterable[tuple[int, str]]:
        """The lines of a text. One that is absent has none, and one that cannot be read is recorded as damage."""
        if not (file := inventory.texts.get(name)):
            return []
        try:
            return file.refetching(partial(read_lines, file, encoding))
        except DamageError as error:
            inventory.unreadable[name] = damage(file.path, error)
            return []

    def untranscribed(self, inventory: Inventory, audio: File, text: str, its_id: str, split: str | None) -> Omission:
        """For a recording that the text of that name should have mentioned. An unreadable text takes the blame."""
        if text not in inventory.unreadable:
            return damage(audio.path, UNMENTIONED, its_id, split)
        inventory.unreadable[text] = fault = inventory.unreadable[text]._replace(id=its_id, split=split)
        return fault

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
