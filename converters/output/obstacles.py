"""Other people's files in an output folder, where ours are to go."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate

from ...loaders.errors import DataError
from ...loaders.storage.folder import Folder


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
            raise InTheWayError(f"{folder.locate(name)}: is in the way, and is not ours. Move it, then run again.")


def _present(folder: Folder, tops: set[str], folders: set[str]) -> Iterator[str]:
    """Listing the whole folder would take in the staged files too."""
    for top in sorted(tops):
        inside = sorted(f"{top}/{entry.name}" for entry in (folder / top).walk()) if top in folders else []
        yield from inside or [top] * bool(folder.stat(top))


def _path_to(folder: str) -> Iterator[str]:
    return accumulate(folder.split("/"), "{}/{}".format) if folder else iter(())
