"""The hard and symbolic links in a tar, which give its files further names."""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator

_MOST_HOPS = 8


class Links:
    """`is_needed` takes a name in the tar. Following a link costs another pass, so the others are left alone."""

    def __init__(self, is_needed: Callable[[str], bool]) -> None:
        self._is_needed = is_needed
        self._targets: dict[str, str] = {}
        self._folders: set[str] = set()
        self._names: dict[str, list[str]] = defaultdict(list)  # the links, by the file or folder that they lead to

    def note(self, entry: tarfile.TarInfo) -> None:
        self._folders.add(folder := entry.name.rpartition("/")[0])
        if entry.islnk() or entry.issym():
            target = posixpath.join(folder, entry.linkname) if entry.issym() else entry.linkname
            self._targets[posixpath.normpath(entry.name)] = posixpath.normpath(target)

    def resolve(self) -> bool:
        """Once all members have been noted. False if no link can be of use."""
        folders = {above for folder in self._folders for above in _upwards(posixpath.normpath(folder))}
        for name, target in self._targets.items():
            for _ in range(_MOST_HOPS):
                target = self._targets.get(target, target)
            self._names[target].append(name)
        return any(target in folders or any(map(self._is_needed, names)) for target, names in self._names.items())

    def other_names(self, name: str) -> Iterator[str]:
        own = posixpath.normpath(name)
        for each in (own, *self._names.get(own, ())):
            names = [] if each == own else [each]
            for folder in _upwards(posixpath.dirname(each)):
                inside = (link for link in self._names.get(folder, ()) if not link.startswith(f"{folder}/"))  # no loops
                names += (link + each.removeprefix(folder) for link in inside)
            yield from filter(self._is_needed, names)


def _upwards(folder: str) -> Iterator[str]:
    while folder.strip("/."):
        yield folder
        folder = posixpath.dirname(folder)
