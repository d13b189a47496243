"""Naming the right SOURCE, when DATA_DIR is something that another one reads."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from typing import Any

from ..loaders.core.archives import File, LooseFile, TarPass, zips
from ..loaders.core.corpus import ARCHIVE, role_of
from ..loaders.core.errors import DamageError, DataError, SpeechShardsError
from ..loaders.core.format import index_in
from ..loaders.core.sources import CORPORA, SOURCES, module_of, source_type
from ..loaders.core.storage import Folder, Location, open_folder

_ARCHIVE = re.compile(rf"{ARCHIVE}(/|$)", re.IGNORECASE)
_MOST_FILES, _MOST_ARCHIVES, _MOST_MEMBERS, _MOST_INFLATED = 2000, 3, 100, 256 << 20
_MANY_TEXTS = 10  # more than a table for each split


@contextmanager
def suggesting(
    source: object, data_dir: Location, out: Folder, storage_options: Mapping[str, Any] | None
) -> Iterator[None]:
    """Adds the command to an error about the input as a whole. Damage and a conflict in OUT need none."""
    try:
        yield
    except DataError as error:
        if type(error) is DataError and isinstance(source, str) and not str(error).startswith(f"{out}:"):
            folder = open_folder(data_dir, storage_options)
            with suppress(SpeechShardsError):
                if (other := _suitable(folder)) and other != source.removeprefix("loaders/"):
                    command = shlex.join(("speechshards", "convert", other, str(folder), str(out)))
                    error.args = (f"{error}\nIt looks like input for another SOURCE. Try: {command}",)
        raise


def _suitable(folder: Folder) -> str | None:
    """By the names of some files. Each source that is no corpus has `recognises` in its `__init__`."""
    if index_in(folder):
        return "shards"
    paths = list(_paths(folder))
    known = {name: _known_files(name, folder, paths) for name in CORPORA}
    if 2 * max(known.values()) > len(paths):
        return max(known, key=known.__getitem__)
    tests = {name: getattr(module_of(name), "recognises", None) for name in SOURCES}
    scores = {name: recognises(paths) for name, recognises in tests.items() if recognises}
    scores |= {name: count for name, count in known.items() if 3 * count > len(paths)}  # options may need the rest
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


def _known_files(name: str, folder: Folder, paths: list[str]) -> int:
    """Loose recordings say little alone, and so do a few tables. In an archive, the rest may lie further on."""
    corpus = source_type(name)(folder)
    kinds = {path: role.kind for path in paths if (role := role_of(path, corpus))}
    texts = sum(kind == "text" for kind in kinds.values())
    return len(kinds) * (0 < texts < len(kinds) or texts >= _MANY_TEXTS or any(map(_ARCHIVE.search, kinds)))


def _paths(folder: Folder) -> Iterator[str]:
    """An archive stands for its first members."""
    parent, top = folder.as_file()
    entries = [entry] if (entry := parent.stat(top)) else islice(folder.walk(), _MOST_FILES)
    opened = 0
    for name, size, stamp in entries:
        file = LooseFile(name if entry else f"{top}/{name}", size, parent if entry else folder, name, stamp)
        if not _ARCHIVE.search(name):
            yield file.path
        elif (opened := opened + 1) <= _MOST_ARCHIVES:
            with suppress(DamageError):
                yield from islice(_members(file), _MOST_MEMBERS)


def _members(archive: File, is_inner: bool = False) -> Iterator[str]:
    """A tar in a tar stands for its own."""
    if archive.name.lower().endswith(".zip"):
        yield from (member.path for member in zips.members(archive))
        return
    for member in takewhile(lambda each: each.offset < _MOST_INFLATED, tar := TarPass(archive)):
        if _ARCHIVE.search(member.name) and member.size < _MOST_INFLATED and not is_inner:
            yield from _members(tar.read(member), is_inner=True)
        else:
            yield member.path
