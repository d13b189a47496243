"""The `Workspace` that sources get. It has workers open the archives that must be inflated."""

from dataclasses import dataclass
from functools import partial

from ..archives import File
from ..corpus import Inventory, SegmentFinder, damage
from ..errors import DamageError
from ..storage import Folder
from ..workers import Task, Workers
from .listing import copy_of, is_there
from .spool import Spool
from .tar_scan import TarScan


@dataclass(frozen=True)
class Scanner:
    scratch: Folder
    workers: Workers
    spool: Spool | None = None  # if given, audio in compressed tars is encoded on the pass that lists it

    def open_archives(self, inventory: Inventory, find_segments: SegmentFinder) -> None:
        with_audio: dict[TarScan, int] = {}  # each with its depth
        while inventory.deflated_archives or inventory.compressed_tars or with_audio:
            if inventory.deflated_archives:
                self._inflate(inventory)
            elif inventory.compressed_tars:
                with_audio |= self._list_texts(inventory)
            else:  # last, when the transcripts that say where to cut are known
                self._list_audio(inventory, with_audio, find_segments)
                with_audio = {}

    def _inflate(self, inventory: Inventory) -> None:
        archives, inventory.deflated_archives = inventory.deflated_archives, {}
        tasks = [Task(partial(_inflated, archive, self.scratch), archive.size) for archive in archives]
        for archive, result in zip(archives, self.workers.run("Opening archives", tasks), strict=True):
            if isinstance(result, DamageError):
                inventory.findings.append(damage(archive.path, result))
            else:
                inventory.add([result], archives[archive] - 1)

    def _list_texts(self, inventory: Inventory) -> dict[TarScan, int]:
        """Returns the tars that turn out to hold audio."""
        scans = {TarScan(tar, inventory.rules, self.scratch): depth for tar, depth in inventory.compressed_tars.items()}
        inventory.compressed_tars = {}
        listed = self.workers.run("Reading transcripts", [Task(scan.list_texts, scan.tar.size) for scan in scans])
        for scan, is_listed in zip(list(scans), listed, strict=True):
            if is_listed:
                _add(inventory, scan, scans.pop(scan))
        return scans

    def _list_audio(self, inventory: Inventory, scans: dict[TarScan, int], find_segments: SegmentFinder) -> None:
        roles = ((name, file, inventory.rules.role(file.path)) for name, file in inventory.audio.items())
        rivals = {name: (role.rank, -file.size) for name, file, role in roles if role}
        segments = find_segments(inventory) if self.spool else {}
        arguments = self.spool, self.workers.count, segments, find_segments, rivals
        order = sorted(scans, key=lambda scan: -scan.tar.size)
        tasks = [Task(partial(s.list_and_encode, *arguments), s.tar.size, s.progress.fraction_done) for s in order]
        self.workers.run("Reading archives", tasks)
        for scan in order:
            _add(inventory, scan, scans[scan])


def _add(inventory: Inventory, scan: TarScan, depth: int) -> None:
    try:
        inventory.add(scan.listing.files(), depth)
    except DamageError as error:
        inventory.findings.append(damage(scan.tar.path, error))


def _inflated(archive: File, scratch: Folder) -> File | DamageError:
    """A zip inside a zip, as in DataShare's bundle, can be read by position only once it stands alone."""

    def inflate() -> File:
        if not is_there(copy := copy_of(archive, scratch)):
            with scratch.create(copy.stored_as) as out:
                out.writelines(archive.chunks())
        return copy

    try:
        return archive.refetching(inflate)
    except DamageError as error:
        return error
