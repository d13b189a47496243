"""Opening archives that must be inflated. Only archives inside them are written out; audio never is."""

import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..archives import (
    CHUNK_SIZE,
    CompressedTarMember,
    CorruptStreamError,
    Extent,
    File,
    KeptFile,
    LooseFile,
    TarPass,
    ZipMember,
)
from ..corpus import FileRules, Role, is_needed, is_needed_archive, role_of
from ..digest import digest
from ..errors import DamageError, StorageError
from ..storage import Folder
from ..tables.overflow import OverflowList

MAX_ARCHIVE_SIZE = 256 << 30


class Listing(NamedTuple):
    """What a compressed tar holds that its corpus needs, as a file in the scratch folder.

    Its first line has the tar's damage and the number of members. Each other line has a member's name, size, offset
    and text. Texts are read as Latin-1, so that every line is plain JSON.
    """

    archive: File
    scratch: Folder

    @property
    def name(self) -> str:
        return f"tars/{digest(self.archive.path, self.archive.stamp)}.members"

    def read(self, rules: FileRules) -> tuple[str | None, Iterator[File]]:
        """The damage and the files."""
        if not self.scratch.stat(self.name):
            raise StorageError(
                f"{self.scratch}: lacks what a worker has read from {self.archive.name}. "
                "Check that every worker sees this folder at this path, then run again."
            )
        lines = map(json.loads, self._lines())
        return next(lines)[0], (self._file(rules, *member) for member in lines)

    def is_whole(self, rules: FileRules) -> bool:
        """A power failure can leave it, or an archive that came out of the tar, without its content."""
        try:
            lines = map(json.loads, self._lines())
            (damage, count), files = next(lines), (self._file(rules, *member) for member in lines)
            is_settled = not (damage and self.archive.forget_fetched())  # remote damage may have passed
            return is_settled and count == sum(not isinstance(file, LooseFile) or _is_there(file) for file in files)
        except StopIteration, ValueError:
            return False

    def _lines(self) -> Iterator[bytes]:
        if entry := self.scratch.stat(self.name):
            yield from LooseFile(self.name, entry.size, self.scratch, self.name, entry.stamp).open(CHUNK_SIZE)

    def _file(self, rules: FileRules, name: str, size: int, offset: int, text: str | None) -> File:
        file = CompressedTarMember(f"{self.archive.path}/{name}", size, self.archive, offset)
        if text is not None:
            return KeptFile(file.path, size, text.encode("latin-1"))
        return _stashed(file, self.scratch) if is_needed_archive(file.path, rules) else file


class TarSurvey:
    """Iterating reads a compressed tar once, and yields each recording as it passes. Then it writes the listing."""

    def __init__(self, listing: Listing, rules: FileRules) -> None:
        self.tar = TarPass(listing.archive, partial(is_needed, rules=rules))
        self.damage: str | None = None
        self.is_doubtful = False  # whether the recordings that came before the damage may be wrong too
        self._listing = listing
        self._rules = rules

    def __iter__(self) -> Iterator[tuple[Extent, Role, bytes]]:
        archive, scratch = self._listing
        members = OverflowList()
        try:
            for file in self.tar:
                text = None
                if role := role_of(file.path, self._rules):
                    data = self.tar.read(file)
                    if role.kind == "audio":
                        yield file, role, data
                    else:
                        text = data.decode("latin-1")
                elif is_needed_archive(file.path, self._rules):
                    with scratch.create(_stash_name(file)) as out:
                        self.tar.copy(file, out)
                else:
                    continue
                members.append(_line(file.path.removeprefix(f"{archive.path}/"), file.size, file.offset, text))
        except DamageError as error:
            self.damage, self.is_doubtful = str(error), isinstance(error, CorruptStreamError)
            members = OverflowList() if self.is_doubtful else members
        with scratch.create(self._listing.name) as out:
            out.write(_line(self.damage, len(members)))
            out.writelines(members)


def _line(*values: str | int | None) -> bytes:
    return f"{json.dumps(values)}\n".encode()


def inflate_archive(archive: ZipMember, scratch: Folder) -> File | DamageError:
    """A zip inside a zip, as in DataShare's bundle, can be read by position only once it stands alone."""

    def inflate() -> File:
        if not _is_there(stashed := _stashed(archive, scratch)):
            with scratch.create(stashed.stored_as) as out:
                out.writelines(archive.chunks())
        return stashed

    try:
        return archive.refetching(inflate)
    except DamageError as error:
        return error


def _is_there(file: LooseFile) -> bool:
    return bool((entry := file.folder.stat(file.stored_as)) and entry.size == file.size)


def _stashed(file: File, scratch: Folder) -> LooseFile:
    return LooseFile(file.path, file.size, scratch, _stash_name(file), file.stamp)


def _stash_name(file: File) -> str:
    if file.size > MAX_ARCHIVE_SIZE:
        raise DamageError(f"{file.name} holds {file.size} bytes, and the limit is {MAX_ARCHIVE_SIZE}")
    return f"archives/{digest(file.path, file.stamp)}"
