"""The samples of any tar. `tarfile` would take longer over a header than a stream takes over a sample's checksum."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...archives import check_size
from ...errors import DamageError
from ..sample import BLOCK, member_size

type Read = Callable[[int, int], bytes | memoryview]  # takes a start and a size, and gives less only at the end

_ZEROS = bytes(BLOCK)
_MOST_ZEROS = 4 << 20  # after the end of a tar
_FILES, _LINKS = b"0\x007", b"12"


class Member(NamedTuple):
    name: str
    start: int  # of its first header
    offset: int  # of its content
    size: int
    is_link: bool


class TarSample(NamedTuple):
    key: str
    members: list[Member]

    @property
    def offset(self) -> int:
        return self.members[0].start

    @property
    def size(self) -> int:
        return self.members[-1].offset + self.members[-1].size - self.offset

    def by_field(self) -> dict[str, Member]:
        """A field is what follows the key, such as `json` or `clean.flac`."""
        fields = {member.name[len(self.key) + 1 :].lower(): member for member in self.members}
        if len(fields) < len(self.members):
            raise DamageError("one of its members is stored twice")
        if any(member.is_link for member in self.members):
            raise DamageError("one of its members is a link. Pack the tar with --dereference --hard-dereference")
        return fields


def tar_samples(read: Read, end: float = math.inf) -> Iterator[TarSample]:
    """Adjacent members with one key. That ends at a name's first dot or, as in WeNet's tars, at its last."""
    key, group = "", list[Member]()
    for member in _members(read, end):
        folder, slash, name = member.name.rpartition("/")
        if name.find(".") < 1 or "__MACOSX" in folder:
            continue
        if len(group) == 1 and (stem := member.name.rpartition(".")[0]) == group[0].name.rpartition(".")[0]:
            key = stem
        if group and not (member.name.startswith(f"{key}.") and len(folder) < len(key)):
            yield TarSample(key, group)
            group = []
        if not group:
            key = folder + slash + name.partition(".")[0]
        group.append(member)
    if group:
        yield TarSample(key, group)


def _members(read: Read, end: float) -> Iterator[Member]:
    """It reads on past the end of a tar, since another may have been joined to it."""
    position, start, zeros, extended = 0, 0, 0, dict[bytes, bytes]()
    while position < end:
        if (header := bytes(read(position, BLOCK))) == _ZEROS:
            start = position = position + BLOCK
            if (zeros := zeros + BLOCK) > _MOST_ZEROS:
                raise DamageError(f"it holds only zeros from byte {position - zeros} on, like an unfinished download")
            continue
        if len(header) < BLOCK:
            if zeros:
                return
            raise DamageError("the archive is cut off")
        kind, zeros = header[156], 0
        try:
            if int(header[148:156].strip(b" \0"), 8) != sum(header) - sum(header[148:156]) + 8 * ord(" "):
                raise ValueError
            size = int(extended[b"size"]) if b"size" in extended else int(header[124:136].strip(b" \0") or b"0", 8)
            if size < 0:
                raise ValueError
            check_size(size, f"the member at byte {position}")
            if kind in b"xL":
                content = bytes(read(position + BLOCK, size))
                extended |= _records(content) if kind == ord("x") else {b"path": content.rstrip(b"\0")}
        except ValueError:
            raise DamageError(f"it has a broken header at byte {position}, or is not a tar") from None
        if kind == ord("S") or b"GNU.sparse.name" in extended:
            raise DamageError(f"the member at byte {position} is stored as a sparse file; pack the tar again")
        if kind in _FILES or kind in _LINKS:
            name = (extended.get(b"path") or _name(header)).decode(errors="replace").removeprefix("./")
            yield Member(name, start, position + BLOCK, size, kind in _LINKS)
        position += member_size(size)
        if kind not in b"xLK":
            start, extended = position, {}


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    has_folder = header[345] and header[257:263] == b"ustar\0"  # GNU's format has times there
    return header[345:500].partition(b"\0")[0] + b"/" + name if has_folder else name


def _records(content: bytes) -> dict[bytes, bytes]:
    """Of a pax header. Each is `LENGTH KEY=VALUE` and a newline."""
    records = {}
    while content:
        length, _, rest = content.partition(b" ")
        if int(length) <= len(length):
            raise ValueError
        key, _, records[key] = rest[: int(length) - len(length) - 2].partition(b"=")
        content = content[int(length) :]
    return records
