"""Other people's files in an output folder, where ours are to go."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate

from ...loaders.core.errors import DataError
from ...loaders.core.storage import Folder


class InTheWayError(DataError):
    """Once the file has been moved, all the work that was done is still of use."""


def refuse_obstacles(folder: Folder, names: Collection[str], ours: Collection[str], patterns: list[str]) -> None:
    """`names` are to be written, and so is whatever matches `patterns`. Each pattern's folder is among `names`."""
    wanted = {name for name in names if not name.endswith("/")}
    folders = {above for parent in {name.rpartition("/")[0] for name in names} for above in _path_to(parent)}
    pattern, lies_in_a_file = re.compile("|".join(patterns)), cache(lambda parent: wanted & set(_path_to(parent)))
    for name in _present(folder, {name.partition("/")[0] for name in names}, folders):
        is_taken = name in wanted or name in folders or lies_in_a_file(name.rpartition("/")[0])
        if (is_taken or pattern.fullmatch(name)) and name not in ours:
            raise _in_the_way(folder, name)
    for name in _of_another_kind(folder, folders) if folder.is_local else ():
        if name in wanted or name in folders or name in ours or pattern.fullmatch(name):
            raise _in_the_way(folder, name)


def _in_the_way(folder: Folder, name: str) -> InTheWayError:
    return InTheWayError(f"{folder.locate(name)}: is in the way, and is not ours. Move it, then run again.")


def _present(folder: Folder, tops: set[str], folders: set[str]) -> Iterator[str]:
    """Listing the whole folder would take in the staged files too."""
    for top in sorted(tops):
        inside = sorted(f"{top}/{entry.name}" for entry in (folder / top).walk()) if top in folders else []
        yield from inside or [top] * bool(folder.stat(top))


def _of_another_kind(folder: Folder, folders: set[str]) -> Iterator[str]:
    """Folders where we would make none, even empty ones, and the reverse, such as a broken link."""
    for prefix in "", *(f"{each}/" for each in sorted(folders)):
        with suppress(OSError), os.scandir(folder.locate(prefix)) as children:
            yield from (name for child in children if child.is_dir() != ((name := prefix + child.name) in folders))


def _path_to(folder: str) -> Iterator[str]:
    return accumulate(folder.split("/"), "{}/{}".format) if folder else iter(())
