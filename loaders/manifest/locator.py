"""From a path in a manifest to the file that it means."""

import os
import posixpath
import re
import unicodedata
from functools import cached_property

from ..core.archives import LooseFile
from ..core.errors import DamageError
from ..core.storage import Entry, Folder, LocalFolder, open_folder, open_untrusted, redact
from .listed import WORKING_FOLDER

_LONGEST_NAME = 255


class _Directory:
    def __init__(self, folder: Folder, label: str) -> None:
        self.folder = folder
        self._prefix = "" if label == "." else f"{label}/"

    def file(self, name: str, linked: dict[str, Folder]) -> LooseFile | None:
        """Adds to `linked` the folder that a link leads to."""
        if not isinstance(folder := self.folder, LocalFolder):
            entry = folder.stat(name) if self._listing is None else self._listing.get(name)
        elif not (entry := folder.stat(name, follow_links=False)) and (entry := folder.stat(name)):
            target = os.path.dirname(os.path.realpath(folder.locate(name)))
            linked.setdefault(target, open_folder(target))
        return entry and LooseFile(self._prefix + name, entry.size, folder, name, entry.stamp)

    @cached_property
    def _listing(self) -> dict[str, Entry] | None:
        """A bucket lists a thousand files in the time that it takes to ask for one."""
        if self.folder.url.startswith("http"):
            return None
        return {entry.name: entry for entry in self.folder.walk()}


class Locator:
    def __init__(self, home: Folder, audio_root: str | None) -> None:
        self.folders: dict[str, Folder] = {}  # where the audio really lies, by URL
        self._home = home
        self._root = audio_root and open_folder(audio_root).url
        self._old_roots: list[str] = []
        self._chosen: dict[tuple[str, ...], str] = {}
        self._directories: dict[tuple[str, str], _Directory] = {}

    def find(self, path: str, bases: tuple[str, ...], kind: str = "audio") -> LooseFile:
        """The base under which a file is first found holds for the whole manifest."""
        chosen = self._root or self._chosen.get(bases)
        for base in bases if chosen is None else (chosen,):
            if file := self._file(base, path) or self._respelt(base, path) or self._moved(path):
                if chosen is None and not os.path.isabs(path) and "://" not in path:
                    self._chosen[bases] = base
                return file
        hint = "" if self.folders else ". If the audio lies elsewhere, add --set audio_root=FOLDER"
        raise DamageError(f"there is no {kind} file {redact(path):.300}{hint}")

    def _respelt(self, base: str, path: str) -> LooseFile | None:
        """Windows writes backslashes, macOS decomposes accents and Hangul, and tables for synthesis omit `.wav`."""
        full = path.replace("\\", "/") + ("" if "." in path.rpartition("/")[2] else ".wav")
        spellings = {unicodedata.normalize(form, full) for form in ("NFC", "NFD")} - {path}
        return next(filter(None, (self._file(base, spelling) for spelling in sorted(spellings))), None)

    def _moved(self, path: str) -> LooseFile | None:
        """An absolute path whose folder is now `audio_root`. The first that is found shows which folder that was."""
        if not self._root or not re.match(r"/|\w:/", path := path.replace("\\", "/")):
            return None
        for old_root in self._old_roots or [path[: slash.end()] for slash in re.finditer("/", path)]:
            if path.startswith(old_root) and (file := self._file(self._root, path.removeprefix(old_root))):
                self._old_roots = [old_root]
                return file
        return None

    def _file(self, base: str, path: str) -> LooseFile | None:
        cut = path.rfind("/") + 1
        parent, name = path[:cut], path[cut:]
        if not name or "\0" in path or _is_too_long(path):
            return None
        if not (directory := self._directories.get((base, parent))):
            directory = self._directories[base, parent] = self._open(base, parent)
        if file := directory.file(name, self.folders):
            self.folders[file.folder.url] = file.folder
        return file

    def _open(self, base: str, parent: str) -> _Directory:
        home, parent = self._home, parent.removeprefix("file://")
        if base == WORKING_FOLDER:
            base = os.getcwd() if home.is_local else ""
        url = home.url
        for step in (base, os.path.expanduser(parent)):
            url = step if "://" in step else posixpath.join(url, step)
        if "://" not in url:
            real = os.path.realpath(url)
            return _Directory(
                open_folder(real), os.path.relpath(real, os.path.realpath(home.url)) if home.is_local else real
            )
        folder = open_untrusted(url, home)
        return _Directory(folder, str(folder).removeprefix(f"{home}/") if folder.url != home.url else ".")


def _is_too_long(path: str) -> bool:
    return len(path) > _LONGEST_NAME // 4 and max(map(len, os.fsencode(path).split(b"/"))) > _LONGEST_NAME
