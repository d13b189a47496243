"""The `Workspace` that sources get. It has workers scan the archives that must be inflated."""

from dataclasses import dataclass
from functools import partial
from itertools import compress

from ..corpus import Closed, Inventory, SegmentFinder, damage
from ..errors import DamageError
from ..storage import Folder
from ..workers import Task, Workers
from .spool import Spool
from .tar_scan import Listing, inflate_archive
from .tasks import TarTask


@dataclass(frozen=True)
class Scanner:
    scratch: Folder  # workers can reach it, and it lasts until the audio has been read
    workers: Workers
    spool: Spool | None = None  # if given, audio in compressed tars is encoded on the pass that lists it

    def open_archives(self, inventory: Inventory, find_segments: SegmentFinder) -> None:
        """Add to `inventory` what is in the archives that it could not list by itself."""
        with_audio: list[Closed] = []
        while inventory.deflated_archives or inventory.compressed_tars or with_audio:
            if inventory.deflated_archives:
                self._inflate(inventory)
            elif inventory.compressed_tars:
                with_audio += self._list_texts(inventory)
            else:  # last, when the transcripts that say where to cut are known
                self._list_audio(inventory, with_audio, find_segments)
                with_audio = []

    def _inflate(self, inventory: Inventory) -> None:
        archives, inventory.deflated_archives = inventory.deflated_archives, []
        tasks = [Task(partial(inflate_archive, archive, self.scratch), archive.size) for archive, _ in archives]  # type: ignore[arg-type]
        for (archive, depth), result in zip(archives, self.workers.run("Opening archives", tasks), strict=True):
            if isinstance(result, DamageError):
                inventory.findings.append(damage(archive.path, result))
            else:
                inventory.add([result], depth - 1)

    def _list_texts(self, inventory: Inventory) -> list[Closed]:
        """Returns the archives that turn out to hold audio."""
        tars, inventory.compressed_tars = inventory.compressed_tars, []
        tasks = [Task(partial(self._task(tar).list_texts, inventory.rules), tar.archive.size) for tar in tars]
        listed = self.workers.run("Reading transcripts", tasks)
        for tar in compress(tars, listed):
            self._add(inventory, tar)
        return [tar for tar, is_listed in zip(tars, listed, strict=True) if not is_listed]

    def _list_audio(self, inventory: Inventory, tars: list[Closed], find_segments: SegmentFinder) -> None:
        segments = find_segments(inventory) if self.spool else {}
        roles = ((name, file, inventory.rules.role(file.path)) for name, file in inventory.audio.items())
        copies = {name: (role.rank, -file.size) for name, file, role in roles if role}
        tars = sorted(tars, key=lambda tar: -tar.archive.size)
        tasks = [
            Task(
                partial(task.list_and_encode, inventory.rules, segments, copies), task.archive.size, task.fraction_done
            )
            for task in map(self._task, tars)
        ]
        self.workers.run("Reading archives", tasks)
        for tar in tars:
            self._add(inventory, tar)

    def _task(self, tar: Closed) -> TarTask:
        return TarTask(tar.archive, self.scratch, self.spool, self.workers.count)

    def _add(self, inventory: Inventory, tar: Closed) -> None:
        cause, files = Listing(tar.archive, self.scratch).read(inventory.rules)
        if cause:
            inventory.findings.append(damage(tar.archive.path, cause))
        inventory.add(files, tar.depth)
