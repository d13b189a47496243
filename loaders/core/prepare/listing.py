"""What a pass over a compressed tar leaves in the scratch folder, so that no later run need repeat it.

Each line has a member's name, size and offset, and then a text's content as Latin-1, the member's offset in the file of
those set aside, or null. The last line has only the tar's damage, or null.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import IO

from ..archives import CHUNK_SIZE, CompressedTarMember, CorruptStreamError, Extent, File, KeptFile, LooseFile, TarPass
from ..corpus import FileRules, is_needed_archive
from ..digest import digest
from ..errors import DamageError, StorageError
from ..storage import Folder

MAX_ARCHIVE_SIZE = 256 << 30


class Listing:
    def __init__(self, tar: File, rules: FileRules, scratch: Folder) -> None:
        self.tar, self.scratch, self._rules = tar, scratch, rules
        self.name, self.aside = (f"tars/{digest(tar.path, tar.stamp)}.{suffix}" for suffix in ("members", "aside"))

    @contextmanager
    def create(self) -> Iterator[ListingWriter]:
        with self.scratch.create(self.name) as out, ExitStack() as stack:
            yield ListingWriter(self, out, stack)

    def files(self) -> Iterator[File]:
        """Damage is raised at the end."""
        aside = self._stored(self.aside)
        for line in self._stored(self.name).open(CHUNK_SIZE):
            match json.loads(line):
                case [name, size, _, int(place)]:
                    if place + size > aside.size:
                        break
                    yield Extent(f"{self.tar.path}/{name}", size, aside, place)
                case [name, size, _, str(text)]:
                    yield KeptFile(f"{self.tar.path}/{name}", size, text.encode("latin-1"))
                case [name, size, offset, None]:
                    member = CompressedTarMember(f"{self.tar.path}/{name}", size, self.tar, offset)
                    yield copy_of(member, self.scratch) if is_needed_archive(member.path, self._rules) else member
                case None:
                    return
                case cause:
                    raise DamageError(cause)
        raise StorageError(
            f"{self.scratch}: lacks what a worker has read from {self.tar.name}. "
            "Check that every worker sees this folder at this path, then run again."
        )

    def is_whole(self) -> bool:
        """A power failure can leave the listing, or a file that came out of the tar, without its content."""
        try:
            return all(is_there(file) for file in self.files() if isinstance(file, LooseFile))
        except DamageError:
            return not self.tar.forget_fetched()  # remote damage may have passed
        except StorageError, ValueError:
            return False

    def _stored(self, name: str) -> LooseFile:
        entry = self.scratch.stat(name)
        stamp = self.tar.stamp if name == self.aside or not entry else entry.stamp  # a clip's key must outlast a rerun
        return LooseFile(f"{self.tar.path}/{name}", entry.size if entry else 0, self.scratch, name, stamp)


class ListingWriter:
    def __init__(self, listing: Listing, out: IO[bytes], stack: ExitStack) -> None:
        self._listing, self._out, self._stack = listing, out, stack

    def add(self, member: Extent, text: bytes | None) -> None:
        self._write(member, None if text is None else text.decode("latin-1"))

    def add_archive(self, member: Extent, reader: TarPass) -> None:
        scratch = self._listing.scratch
        with scratch.create(copy_of(member, scratch).stored_as) as out:
            out.writelines(reader.chunks(member))
        self._write(member, None)

    def set_aside(self, member: Extent, reader: TarPass) -> None:
        place = self._aside.tell()
        self._aside.writelines(reader.chunks(member))
        self._write(member, place)

    def end(self, damage: DamageError | None) -> None:
        if isinstance(damage, CorruptStreamError):
            self._out.truncate(self._out.seek(0))
        self._out.write(json.dumps(damage and str(damage)).encode())

    @cached_property
    def _aside(self) -> IO[bytes]:
        return self._stack.enter_context(self._listing.scratch.create(self._listing.aside))

    def _write(self, member: Extent, content: str | int | None) -> None:
        name = member.path.removeprefix(f"{self._listing.tar.path}/")
        self._out.write(f"{json.dumps([name, member.size, member.offset, content])}\n".encode())


def copy_of(archive: File, scratch: Folder) -> LooseFile:
    """Where an archive goes that is compressed inside another."""
    if archive.size > MAX_ARCHIVE_SIZE:
        raise DamageError(f"{archive.name} holds {archive.size} bytes, and the limit is {MAX_ARCHIVE_SIZE}")
    return LooseFile(
        archive.path, archive.size, scratch, f"archives/{digest(archive.path, archive.stamp)}", archive.stamp
    )


def is_there(file: LooseFile) -> bool:
    return bool((entry := file.folder.stat(file.stored_as)) and entry.size == file.size)
