"""Naming the right SOURCE, when DATA_DIR is something that another one reads."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from ..loaders.core.archives import LooseFile, TarPass, zips
from ..loaders.core.corpus import role_of
from ..loaders.core.errors import DamageError, DataError, SpeechShardsError
from ..loaders.core.format import index_in
from ..loaders.core.sources import CORPORA, SOURCES, module_of, source_type
from ..loaders.core.storage import Folder, Location, open_folder

_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.\w+)?)(/|$)", re.IGNORECASE)
_MOST_FILES, _MOST_ARCHIVES, _MOST_MEMBERS = 2000, 3, 100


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
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


def _known_files(name: str, folder: Folder, paths: list[str]) -> int:
    """Loose recordings say little without a text. In an archive, the texts may lie further on."""
    corpus = source_type(name)(folder)
    roles = {path: role for path in paths if (role := role_of(path, corpus))}
    return len(roles) * any(role.kind == "text" or _ARCHIVE.search(path) for path, role in roles.items())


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
                members = zips.members(file) if name.lower().endswith(".zip") else TarPass(file)
                yield from (member.path for member in islice(members, _MOST_MEMBERS))
