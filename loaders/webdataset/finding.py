"""The tars that a folder, a file, a glob or a brace pattern stands for."""

import glob
import os
import re

from braceexpand import UnbalancedBracesError, braceexpand

from ..core.archives import LooseFile
from ..core.corpus import TAR
from ..core.errors import DataError, UsageError
from ..core.storage import Entry, Folder
from ..core.workers import map_ahead

_TAR = re.compile(rf"(?!(.*/)?\.).+{TAR}", re.IGNORECASE)
_GLOB = re.compile(r"[*?\[]")
_REQUESTS = 16  # at once


def find_tars(path: Folder) -> tuple[Folder, list[LooseFile]]:
    """The folder that holds them all, and the tars by their names in it."""
    root = path
    while re.search(r"[*?\[{]", root.url) and not os.path.exists(root.url) and (root / "..").url != root.url:
        root /= ".."
    if root is not path:
        entries = _matching(root, path.url.removeprefix(root.url).lstrip("/"))
    elif entry := (file := path.as_file())[0].stat(file[1]):
        root, entries = file[0], [entry]
    else:
        entries = [entry for entry in path.walk() if _TAR.fullmatch(entry.name)]
    if not entries:
        raise DataError(f"{path}: names no tar. Give a folder of tars, or a pattern such as 'train-{{000..099}}.tar'.")
    return root, [LooseFile(name, size, root, name, stamp) for name, size, stamp in sorted(set(entries))]


def _matching(root: Folder, pattern: str) -> list[Entry]:
    """Braces name files that must be there, and need no listing, which a web server may not give."""
    try:
        names = list(braceexpand(pattern, escape=False))
    except UnbalancedBracesError:
        raise UsageError(f"The braces of {pattern} are not balanced.") from None
    if _GLOB.search(pattern):
        globs = re.compile("|".join(glob.translate(name, recursive=True, seps="/") for name in names))
        return [entry for entry in root.walk() if globs.match(entry.name) and _TAR.fullmatch(entry.name)]
    entries = list(map_ahead(root.stat, names, 1 if root.is_local else _REQUESTS))
    if None in entries:
        raise DataError(f"{root.locate(names[entries.index(None)])}: is missing. Copy it, or narrow the pattern.")
    return list(filter(None, entries))
