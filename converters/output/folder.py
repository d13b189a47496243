"""The output folder, with one writer. New files are staged in a hidden work folder, then committed together."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ...loaders.core.errors import DamageError, DataError, MissingFileError, UsageError
from ...loaders.core.format import INDEX, WORK, Index
from ...loaders.core.storage import Folder, Location, OverflowFolder, lock, open_folder, remove_drafts
from .journal import JOURNAL, SCRATCH, Journal, commit, finish_commit, flush
from .local_work import is_disk_allowed, local_work
from .obstacles import refuse_obstacles

_CLUTTER = (".DS_Store", "Thumbs.db")


def open_out(
    read: object, out: Location, options: Mapping[str, Any] | None, out_options: Mapping[str, Any] | None
) -> Folder:
    """Without storage options of its own, it has those of what is `read`."""
    if "" in (read, out):
        raise UsageError("A folder's name is empty. Check your variables, and write . for the current folder.")
    (folder := open_folder(out, options if out_options is None else out_options)).check_writable()
    return folder


class Output:
    def __init__(self, folder: Folder, check_lock: Callable[[], None], local: Folder | None) -> None:
        self.folder = folder
        self._check_lock, self._local = check_lock, local
        finish_commit(folder)
        try:
            self.index = Index.read(folder) if folder.stat(INDEX) else None
        except DamageError:
            raise DamageError(
                f"{folder.locate(INDEX)}: is damaged, or is not a speechshards index, so nothing here is known to be "
                "ours. Copy it again, or choose a new or empty folder as OUT."
            ) from None

    def scratch(self, name: str) -> Folder:
        """A folder for one job's unfinished work. What other jobs left is removed, and so are half-written files."""
        scratch = sole_folder(self.folder / SCRATCH, name)
        remove_drafts(scratch)
        return scratch

    def nearby(self, scratch: Folder, reserve: float) -> Folder:
        """For what is not part of the output. A bucket's stays on this machine while `reserve` bytes are free."""
        if not self._local:
            return scratch
        remove_drafts(disk := sole_folder(self._local, scratch.name))
        (folder := OverflowFolder(disk, scratch, reserve if is_disk_allowed() else math.inf)).make_room()
        return folder if folder.reserve < math.inf else scratch

    def discard_work(self) -> None:
        self._check_lock()  # or it is the work of the run that took over
        if self._local:
            self._local.destroy()
        (self.folder / SCRATCH).destroy()

    def commit(self, index: Index, staged: Folder, names: list[str], staying: Collection[str]) -> None:
        """Make `index` the folder's own. Under `staged` are `names`, and all new loose audio.

        The splits that are `staying` lose no file, though they may gain some, or have some replaced.
        """
        folders, names = [], list(names)
        for name, split in index.splits.items():
            if not split.loose_audio:
                continue
            if name in staying:
                names += (f"{split.loose_audio}/{entry.name}" for entry in (staged / split.loose_audio).walk())
            elif self.folder.is_local and not os.path.lexists(self.folder.locate(split.loose_audio)):
                folders.append(split.loose_audio)  # it goes in one step, however many files it has
            else:
                names += _loose_names(index, name, staged)
        replaced = set(names).intersection(self.index.file_names() if self.index else ())
        ours = {name for name in self._written_files(staying, names) if name.rpartition("/")[0] not in folders}
        refuse_obstacles(self.folder, [*names, *(f"{folder}/" for folder in folders)], ours | replaced, [])
        staged.write(INDEX, index.encode())
        if self.index and any(
            index.splits.get(name) != old or name not in staying for name, old in self.index.splits.items()
        ):
            flush(staged, names, bool(folders))  # the new files must be on disk before the old ones go
        self._check_lock()
        inside = staged.url.removeprefix(f"{self.folder.url}/")
        commit(self.folder, Journal(inside, [*folders, *names], sorted(ours - set(names))))
        self.index = index

    def _written_files(self, staying: Collection[str], new: list[str]) -> set[str]:
        """What earlier runs wrote, except for the splits that stay."""
        if not self.index:
            return set()
        names = {sidecar.name for sidecar in self.index.sidecars}
        for name, split in self.index.splits.items():
            if name not in staying:
                names.update(split.file_names())
                if not split.loose_audio:
                    continue
                try:
                    names.update(_loose_names(self.index, name, self.folder))
                except DamageError, MissingFileError:  # with the list lost, only what is made anew is surely ours
                    names.update(each for each in new if each.startswith(f"{split.loose_audio}/"))
        return names


def _loose_names(index: Index, split: str, folder: Folder) -> list[str]:
    ids = index.read_table(folder, split, ["id"])["id"].to_pylist()
    return [index.splits[split].loose_name(each, column) for each in ids for column in index.audio_columns]


def sole_folder(parent: Folder, name: str, prefix: str = "") -> Folder:
    """`parent / name`, once the other folders whose names start with `prefix` are removed."""
    for other in {entry.name.partition("/")[0] for entry in parent.walk() if "/" in entry.name} - {name}:
        if other.startswith(prefix):
            (parent / other).destroy()
    return parent / name


def settled_index(folder: Folder) -> Index | None:
    """Once a commit that was cut short has been finished."""
    with claim(folder) as output:
        return output.index


@contextmanager
def claim(folder: Folder) -> Iterator[Output]:
    """Become the only writer of a folder that is new, empty or ours."""
    if (folder / "..").stat(folder.name):
        raise DataError(f"{folder}: is a file. Choose a new or empty folder as OUT.")
    names = (entry.name for entry in folder.walk() if not entry.name.startswith(f"{WORK}/"))
    stranger = next((name for name in names if not name.endswith(_CLUTTER)), None)
    if stranger and not folder.stat(JOURNAL) and not folder.stat(INDEX):
        raise DataError(f"{folder}: holds other files, such as {stranger}. Choose a new or empty folder as OUT.")
    is_new = folder.is_local and not os.path.exists(folder.url)
    try:
        with lock(folder / WORK, folder) as check_lock, local_work(folder) as local:
            yield Output(folder, check_lock, local)
    finally:
        if folder.is_local:
            for path in (folder.locate(SCRATCH), folder.locate(WORK), *[folder.url] * is_new):
                with suppress(OSError):  # only if empty
                    os.rmdir(path)
