"""The pass over a compressed tar that lists it. Only archives inside it are written out; audio never is."""

import json
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import compress

from ..archives import CHUNK_SIZE, CompressedTarMember, CorruptStreamError, File, KeptFile, LooseFile, TarPass
from ..audio import Segment
from ..corpus import FileRules, Role, is_needed, is_needed_archive, role_of
from ..digest import digest
from ..errors import DamageError, StorageError
from ..storage import Folder, fetches
from .encoding import TarProgress, encode
from .jobs import Job
from .spool import Spool, clip_key, lacks

MAX_ARCHIVE_SIZE = 256 << 30


class TarScan:
    """A worker makes the pass, and leaves a listing in `scratch` of what the corpus needs.

    Each of its lines has a member's name, size, offset and, for a text, its content as Latin-1. The last line has only
    the tar's damage, or null.
    """

    def __init__(self, tar: File, rules: FileRules, scratch: Folder) -> None:
        self.tar, self.progress = tar, TarProgress(tar, scratch)
        self._rules, self._scratch = rules, scratch
        self._listing = f"tars/{digest(tar.path, tar.stamp)}.members"
        self._damage: DamageError | None = None

    def list_texts(self) -> bool:
        """True for a tar that holds no audio, or that an earlier run has been through: those are now listed."""
        if not self._is_listed():
            for _ in fetches(self.tar):
                if next(self._recordings(), None):
                    return False
                if not self._damage:
                    break
        return True

    def list_and_encode(
        self,
        spool: Spool | None,
        threads: int | None,
        segments: dict[str, list[Segment]] | None,
        rivals: dict[str, tuple[int, int]],
    ) -> None:
        """Encode `segments` (None: whole files) on the way, except where `rivals` has as good a (rank, -size)."""

        def jobs(spool: Spool) -> Iterator[Job]:
            done = spool.keys()
            for file, role, data in self._recordings():
                if role.name not in rivals or (role.rank, -file.size) < rivals[role.name]:
                    whole = Segment(role.name.rpartition("/")[2], raw_rate=role.raw_rate)
                    wanted = [whole] if segments is None else segments.get(role.name, [])
                    if missing := list(compress(wanted, lacks(done, [clip_key(file, each) for each in wanted]))):
                        yield Job(file, missing, data)

        for _ in fetches(self.tar):
            if not spool:
                deque(self._recordings(), maxlen=0)
            elif (written := encode(jobs(spool), spool, threads)) and isinstance(self._damage, CorruptStreamError):
                spool.forget(written)
            if not self._damage:
                return

    def files(self) -> Iterator[File]:
        """From the listing. Damage is raised at the end."""
        if entry := self._scratch.stat(self._listing):
            listing = LooseFile(self._listing, entry.size, self._scratch, self._listing, entry.stamp)
            for line in listing.open(CHUNK_SIZE):
                match json.loads(line):
                    case [name, size, offset, text]:
                        yield self._file(CompressedTarMember(f"{self.tar.path}/{name}", size, self.tar, offset), text)
                    case None:
                        return
                    case cause:
                        raise DamageError(cause)
        raise StorageError(
            f"{self._scratch}: lacks what a worker has read from {self.tar.name}. "
            "Check that every worker sees this folder at this path, then run again."
        )

    def _file(self, member: File, text: str | None) -> File:
        if text is not None:
            return KeptFile(member.path, member.size, text.encode("latin-1"))
        return copy_of(member, self._scratch) if is_needed_archive(member.path, self._rules) else member

    def _is_listed(self) -> bool:
        """A power failure can leave the listing, or an archive that came out of the tar, without its content."""
        try:
            return all(is_there(file) for file in self.files() if isinstance(file, LooseFile))
        except DamageError:
            return not self.tar.forget_fetched()  # remote damage may have passed
        except StorageError, ValueError:
            return False

    def _recordings(self) -> Iterator[tuple[File, Role, bytes]]:
        """The pass itself. The listing appears once it has come to its end."""
        reader, self._damage = TarPass(self.tar, partial(is_needed, rules=self._rules)), None
        with self._scratch.create(self._listing) as listing:
            try:
                for member in reader:
                    text = None
                    if (role := role_of(member.path, self._rules)) and role.kind == "audio":
                        yield member, role, reader.read(member)
                        self.progress.report(reader.fraction_done)
                    elif role:
                        text = reader.read(member).decode("latin-1")
                    elif is_needed_archive(member.path, self._rules):
                        with self._scratch.create(copy_of(member, self._scratch).stored_as) as out:
                            reader.copy(member, out)
                    else:
                        continue
                    name = member.path.removeprefix(f"{self.tar.path}/")
                    listing.write(f"{json.dumps([name, member.size, member.offset, text])}\n".encode())
            except DamageError as error:
                self._damage = error
                if isinstance(error, CorruptStreamError):
                    listing.truncate(listing.seek(0))
            listing.write(json.dumps(self._damage and str(self._damage)).encode())


def copy_of(archive: File, scratch: Folder) -> LooseFile:
    """Where an archive goes that is compressed inside another."""
    if archive.size > MAX_ARCHIVE_SIZE:
        raise DamageError(f"{archive.name} holds {archive.size} bytes, and the limit is {MAX_ARCHIVE_SIZE}")
    return LooseFile(
        archive.path, archive.size, scratch, f"archives/{digest(archive.path, archive.stamp)}", archive.stamp
    )


def is_there(file: LooseFile) -> bool:
    return bool((entry := file.folder.stat(file.stored_as)) and entry.size == file.size)
