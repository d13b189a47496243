"""Opening archives that must be inflated. Only archives inside them are written out; audio never is."""

from collections.abc import Iterator
from typing import NamedTuple

from ..digest import digest
from ..errors import DamageError
from ..storage.folder import Folder
from . import zips
from .files import Extent, File, KeptFile, LooseFile, SealedFile, ZipMember
from .inventory import Layout, Role, is_needed_archive, role_of
from .tars import CorruptStreamError, TarPass

MAX_ARCHIVE_SIZE = 256 << 30


class Member(NamedTuple):
    name: str
    size: int
    offset: int
    text: str | None  # a text's bytes as Latin-1, so that a listing is plain JSON


class Listing(NamedTuple):
    """What a compressed tar holds that its corpus needs."""

    members: list[Member]
    damage: str | None

    def files(self, archive: File, layout: Layout, scratch: Folder) -> list[File]:
        files: list[File] = []
        for name, size, offset, text in self.members:
            file = SealedFile(f"{archive.path}/{name}", size, archive, offset)
            if text is not None:
                files.append(KeptFile(file.path, size, text.encode("latin-1")))
            else:
                files.append(_stashed(file, scratch) if is_needed_archive(file.path, layout) else file)
        return files


class TarSurvey:
    """Iterating reads a compressed tar once: it yields each recording as it passes, and fills `listing`."""

    def __init__(self, archive: File, layout: Layout, scratch: Folder) -> None:
        self.listing = Listing([], None)
        self.tar = TarPass(archive)
        self._prefix = f"{archive.path}/"
        self._layout = layout
        self._scratch = scratch

    def __iter__(self) -> Iterator[tuple[Extent, Role, bytes]]:
        try:
            for file in self.tar:
                text = None
                if role := role_of(file.path, self._layout):
                    data = self.tar.read(file)
                    if role.kind == "audio":
                        yield file, role, data
                    else:
                        text = data.decode("latin-1")
                elif is_needed_archive(file.path, self._layout):
                    with self._scratch.create(_stash_name(file)) as out:
                        self.tar.copy(file, out)
                else:
                    continue
                self.listing.members.append(Member(file.path.removeprefix(self._prefix), file.size, file.offset, text))
        except DamageError as error:
            self.listing = Listing([] if isinstance(error, CorruptStreamError) else self.listing.members, str(error))


def inflate_archive(archive: ZipMember, scratch: Folder) -> File | DamageError:
    """A zip inside a zip, as in DataShare's bundle, can be read by position only once it stands alone."""
    try:
        if not scratch.stat(name := _stash_name(archive)):
            with scratch.create(name) as out:
                zips.inflate(archive, out)
    except DamageError as error:
        return error
    return _stashed(archive, scratch)


def _stashed(file: File, scratch: Folder) -> LooseFile:
    return LooseFile(file.path, file.size, scratch, _stash_name(file), file.stamp)


def _stash_name(file: File) -> str:
    if file.size > MAX_ARCHIVE_SIZE:
        raise DamageError(f"{file.name} holds {file.size} bytes, and the limit is {MAX_ARCHIVE_SIZE}")
    return f"archives/{digest(file.path, file.stamp)}"
