"""New files are staged in a hidden work folder, then moved in under a journal.

The index goes first and comes back last, so a reader finds a whole dataset or none. A run that is killed between the
two is finished by the next one.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, cast

from ...loaders.errors import DamageError, DataError, MissingFileError
from ...loaders.prepare.workers import in_groups, map_ahead
from ...loaders.shards.index import CARD, INDEX, WORK, Index, Sidecar
from ...loaders.storage.folder import Entry, Folder
from ...loaders.storage.local import remove_drafts
from ...loaders.storage.lock import lock
from ...loaders.storage.retry import explain

if TYPE_CHECKING:
    from ...loaders.storage.remote import RemoteFolder

_SCRATCH = f"{WORK}/scratch"
_JOURNAL = f"{_SCRATCH}/journal.json"
_CLUTTER = (".DS_Store", "Thumbs.db")
_MOST_FLUSHES = 2000
_COPIES_AT_ONCE = 16
_GROUP_SIZE, _LEAST_SIZE = 1000 << 20, 1 << 20  # so a group has at most the 1,000 files that one request removes


class Output:
    def __init__(self, folder: Folder, check_lock: Callable[[], None]) -> None:
        self.folder = folder
        self._check_lock = check_lock
        self._finish_commit()
        try:
            self.index = Index.read(folder) if folder.stat(INDEX) else None
        except DamageError:
            raise DamageError(
                f"{folder.locate(INDEX)}: is damaged, or is not a speechshards index, so nothing here is known to be "
                "ours. Copy it again, or choose a new or empty folder as OUT."
            ) from None

    def scratch(self, name: str) -> Folder:
        """A folder for one job's unfinished work. What other jobs left is removed, and so are half-written files."""
        scratch = sole_folder(self.folder / _SCRATCH, name)
        remove_drafts(scratch)
        return scratch

    def discard_work(self) -> None:
        self._check_lock()  # or it is the work of the run that took over
        (self.folder / _SCRATCH).destroy()

    def commit(self, index: Index, staged: Folder, names: list[str]) -> None:
        """Make `index` the folder's own. Under `staged` are `names`, and the loose audio of the splits among them."""
        staying = {name for name, split in index.splits.items() if split.table.name not in names}
        folders, names = [], list(names)
        for name, split in index.splits.items():
            if name not in staying and split.loose_audio:
                if self.folder.is_local and not os.path.lexists(self.folder.locate(split.loose_audio)):
                    folders.append(split.loose_audio)  # it goes in one step, however many files it has
                else:
                    names += _loose_names(index, name, staged)
        ours = {name for name in self._written_files(staying, names) if name.rpartition("/")[0] not in folders}
        if clashes := sorted(self._present(names) - ours):
            raise DataError(
                f"{self.folder.locate(clashes[0])}: is in the way, and is not ours. Move it, then run again."
            )
        staged.write(INDEX, index.encode())
        if self.folder.is_local and self.index and self.index.splits.keys() - staying:
            _flush(staged, [*names, INDEX], bool(folders))  # the new files must be on disk before the old ones go
        self._check_lock()
        journal = {"staged": staged.url.removeprefix(f"{self.folder.url}/"), "add": [*folders, *names]}
        self.folder.write(_JOURNAL, json.dumps(journal | {"remove": sorted(ours - set(names))}).encode())
        self._finish_commit()
        self.index = index

    def set_edited_card_aside(self) -> str | None:
        """A commit writes a new card, and must not cost the user what they added to the old one."""
        with suppress(MissingFileError):
            if self.index and (card := Sidecar.of(CARD, data := self.folder.read(CARD))) not in self.index.sidecars:
                self.folder.write(name := f"README-edited-{card.checksum[:8]}.md", data)
                return name
        return None

    def _present(self, names: list[str]) -> set[str]:
        """Those that are here already. Listing the whole folder would take in the staged files too."""
        present = {name for name in names if "/" not in name and self.folder.stat(name)}
        for top in {name.partition("/")[0] for name in names if "/" in name}:
            present.update(f"{top}/{entry.name}" for entry in (self.folder / top).walk())
        return present.intersection(names)

    def _written_files(self, staying: set[str], new: list[str]) -> set[str]:
        """What earlier runs wrote, except for the splits that stay."""
        if not self.index:
            return set()
        names = {sidecar.name for sidecar in self.index.sidecars}
        for name, split in self.index.splits.items():
            if name not in staying:
                names.update([split.table.name], (shard.name for shard in split.shards))
                if not split.loose_audio:
                    continue
                try:
                    names.update(_loose_names(self.index, name, self.folder))
                except DamageError, MissingFileError:  # with the list lost, only what is made anew is surely ours
                    names.update(each for each in new if each.startswith(f"{split.loose_audio}/"))
        return names

    def _finish_commit(self) -> None:
        try:
            journal = json.loads(self.folder.read(_JOURNAL))
        except MissingFileError:
            return
        names = (journal["staged"], *journal["add"], *journal["remove"])
        if any(".." in name.split("/") or name[0] == "/" for name in names):
            raise DamageError(f"{self.folder.locate(_JOURNAL)}: names a file outside its folder. Choose another OUT.")
        if self.folder.stat(index := f"{journal['staged']}/{INDEX}"):
            self.folder.remove(INDEX)
            self.folder.remove(*journal["remove"])
            if self.folder.is_local:
                _rename_in(self.folder, journal["staged"], journal["add"])
            else:
                _copy_in(cast("RemoteFolder", self.folder), journal["staged"], set(journal["add"]))
            self.folder.move(index, INDEX)
        self.folder.remove(_JOURNAL)


def _loose_names(index: Index, split: str, folder: Folder) -> list[str]:
    ids = index.read_table(folder, split, ["id"])["id"].to_pylist()
    return [index.splits[split].loose_name(each, column) for each in ids for column in index.audio_columns]


def _rename_in(folder: Folder, staged: str, names: list[str]) -> None:
    """Each is looked for at its turn, since it may have gone along with its folder."""
    for name in names:
        if os.path.lexists(folder.locate(f"{staged}/{name}")):
            folder.move(f"{staged}/{name}", name)


def _copy_in(folder: RemoteFolder, staged: str, names: set[str]) -> None:
    """A store can remove many files with one request, so the originals go in groups."""

    def copy(entry: Entry) -> Entry:
        folder.copy(f"{staged}/{entry.name}", entry.name, entry.size)
        return entry

    copied = map_ahead(copy, [entry for entry in (folder / staged).walk() if entry.name in names], _COPIES_AT_ONCE)
    for group in in_groups(copied, lambda entry: max(entry.size, _LEAST_SIZE), _GROUP_SIZE):
        folder.remove(*(f"{staged}/{entry.name}" for entry in group))


def _flush(folder: Folder, names: list[str], has_more: bool) -> None:
    if has_more or len(names) > _MOST_FLUSHES:
        os.sync()  # the last resort, since it also waits for what other programs write to other disks
        return
    for path in map(folder.locate, names):
        try:
            with open(path, "r+b") as file:
                os.fsync(file)
        except OSError as error:
            raise explain(error, path) from None


def sole_folder(parent: Folder, name: str, prefix: str = "") -> Folder:
    """`parent / name`, once the other folders whose names start with `prefix` are removed."""
    for other in {entry.name.partition("/")[0] for entry in parent.walk() if "/" in entry.name} - {name}:
        if other.startswith(prefix):
            (parent / other).destroy()
    return parent / name


@contextmanager
def claim(folder: Folder) -> Iterator[Output]:
    """Become the only writer of a folder that is new, empty or ours."""
    if (folder / "..").stat(str(folder).rpartition("/")[2]):
        raise DataError(f"{folder}: is a file. Choose a new or empty folder as OUT.")
    names = (entry.name for entry in folder.walk() if not entry.name.startswith(f"{WORK}/"))
    stranger = next((name for name in names if not name.endswith(_CLUTTER)), None)
    if stranger and not folder.stat(_JOURNAL) and not folder.stat(INDEX):
        raise DataError(f"{folder}: holds other files, such as {stranger}. Choose a new or empty folder as OUT.")
    is_new = folder.is_local and not os.path.exists(folder.url)
    try:
        with lock(folder / WORK, folder) as check_lock:
            yield Output(folder, check_lock)
    finally:
        if folder.is_local:
            for path in (folder.locate(_SCRATCH), folder.locate(WORK), *[folder.url] * is_new):
                with suppress(OSError):  # only if empty
                    os.rmdir(path)
