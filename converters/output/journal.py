"""Moving staged files into the output folder, so that the next run can finish what a killed one began.

The index goes first and comes back last, so a reader finds a whole dataset or none.
"""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, cast

from ...loaders.core.errors import DamageError, MissingFileError
from ...loaders.core.format import INDEX, WORK, Index
from ...loaders.core.storage import Entry, Folder, explain
from ...loaders.core.workers import in_groups, map_ahead

if TYPE_CHECKING:
    from ...loaders.core.storage.remote import RemoteFolder

SCRATCH = f"{WORK}/scratch"
JOURNAL = f"{SCRATCH}/journal.json"
_MOST_FLUSHES = 2000
_COPIES_AT_ONCE = 16
_GROUP_SIZE, _LEAST_SIZE = 1000 << 20, 1 << 20  # so a group has at most the 1,000 files that one request removes


class Journal(NamedTuple):
    staged: str  # the folder of the new files, and of their index
    add: list[str]
    remove: list[str]


def commit(folder: Folder, journal: Journal) -> None:
    folder.write(JOURNAL, json.dumps(journal._asdict()).encode())
    flush(folder, [f"{journal.staged}/{INDEX}", JOURNAL])
    _carry_out(folder, journal)
    folder.remove(JOURNAL)


def finish_commit(folder: Folder) -> None:
    """That of an earlier run, if there is one."""
    journal: Journal | None
    try:
        journal = folder.refetching(lambda: _decode(folder.read(JOURNAL)))
    except MissingFileError:
        return
    except DamageError:
        journal = _reconstruct(folder)
    if journal:
        if any(".." in name.split("/") or name[:1] in "/" for name in (journal.staged, *journal.add, *journal.remove)):
            raise DamageError(f"{folder.locate(JOURNAL)}: names a file outside its folder. Choose another OUT.")
        _carry_out(folder, journal)
    folder.remove(JOURNAL)


def flush(folder: Folder, names: list[str], has_more: bool = False) -> None:
    """So that a power failure cannot empty them."""
    if not folder.is_local:
        return
    if has_more or len(names) > _MOST_FLUSHES:
        os.sync()  # the last resort, since it also waits for what other programs write to other disks
        return
    for path in map(folder.locate, names):
        try:
            with open(path, "r+b") as file:
                os.fsync(file)
        except OSError as error:
            raise explain(error, path) from None


def _decode(data: bytes) -> Journal:
    with suppress(ValueError):
        match json.loads(data):
            case {"staged": str(staged), "add": list(add), "remove": list(remove)}:
                return Journal(staged, list(map(str, add)), list(map(str, remove)))
    raise DamageError("the journal cannot be read")


def _reconstruct(folder: Folder) -> Journal | None:
    """With an index in place, the commit had not begun or had ended. Otherwise the staged index tells what is left."""
    if folder.stat(INDEX):
        return None
    names = [f"{SCRATCH}/{entry.name}" for entry in (folder / SCRATCH).walk()]
    for staged in (name.removesuffix(f"/{INDEX}") for name in names if name.endswith(f"/{INDEX}")):
        with suppress(DamageError):
            index = Index.read(folder / staged)
            files, loose = set(index.file_names()), {split.loose_audio for split in index.splits.values()}
            left = (name.removeprefix(f"{staged}/") for name in names if name.startswith(f"{staged}/"))
            return Journal(staged, [name for name in left if name in files or name.rpartition("/")[0] in loose], [])
    return None


def _carry_out(folder: Folder, journal: Journal) -> None:
    if folder.stat(index := f"{journal.staged}/{INDEX}"):
        folder.remove(INDEX)
        folder.remove(*journal.remove)
        if folder.is_local:
            _rename_in(folder, journal.staged, journal.add)
        else:
            _copy_in(cast("RemoteFolder", folder), journal.staged, set(journal.add))
        folder.move(index, INDEX)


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
