"""The hard and symbolic links in a tar, which give its files further names."""

import posixpath
import tarfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from ..errors import DamageError

_MOST_HOPS = 8  # on the way to a link's target
_MOST_LINKS = 4  # in one further name


class Links:
    """`is_needed` takes a name in the tar. Following a link costs another pass, so the others are left alone."""

    def __init__(self, is_needed: Callable[[str], bool]) -> None:
        self._is_needed = is_needed
        self._targets: dict[str, str] = {}
        self._folders: set[str] = set()
        self._files = array("q")  # hashes of their names, which take little memory
        self._names: dict[str, list[str]] = defaultdict(list)  # the links, by the file or folder that they lead to

    def note(self, entry: tarfile.TarInfo) -> None:
        self._folders.add(folder := posixpath.dirname(name := posixpath.normpath(entry.name)))
        if entry.issym():
            self._targets[name] = posixpath.join(folder, entry.linkname)
        elif entry.islnk() and posixpath.normpath(entry.linkname) != name:  # as when `tar` is given a file twice
            self._targets[name] = entry.linkname
        elif entry.isreg():
            self._files.append(hash(name))

    def resolve(self) -> bool:
        """Once all members have been noted. False if no link can be of use."""
        folders = {above for folder in self._folders for above in _upwards(folder)}
        for name in self._targets:
            self._names[self._follow(name, _MOST_HOPS)].append(name)
        needed = {hash(target): target for target, names in self._names.items() if any(map(self._is_needed, names))}
        for key, count in Counter(filter(needed.__contains__, self._files)).items():
            if count > 1:
                raise DamageError(f"{needed[key]} is stored twice, and has links to it; unpack the archive first")
        return bool(needed or folders & self._names.keys())

    def other_names(self, name: str) -> Iterator[str]:
        names = [posixpath.normpath(name)]
        for _ in range(_MOST_LINKS):
            names = [other for each in names for other in self._through_one_link(each)]
            yield from filter(self._is_needed, names)

    def _through_one_link(self, name: str) -> Iterator[str]:
        for target in _upwards(name):
            for link in self._names.get(target, ()):
                if not f"{link}/".startswith(f"{target}/"):  # or it is a loop
                    yield link + name.removeprefix(target)

    def _follow(self, path: str, hops: int) -> str:
        """As `realpath`."""
        real = "/" * path.startswith("/")
        for part in path.split("/"):
            real = posixpath.normpath(posixpath.join(real, part))
            if hops and real in self._targets:
                real = self._follow(self._targets[real], hops - 1)
        return real


def _upwards(path: str) -> Iterator[str]:
    while path.strip("/."):
        yield path
        path = posixpath.dirname(path)
