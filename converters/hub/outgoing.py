"""The splits of an output folder that are to go up, whose files are handed out only once they pass their checks."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...loaders.core.errors import DamageError, DataError
from ...loaders.core.format import (
    CARD,
    CHECKSUM,
    FRAMES,
    OFFSET,
    SIZE,
    SKIPPED,
    Index,
    Shard,
    ShardFolder,
    Sidecar,
    read_skipped,
    shard_spans,
)
from ...loaders.core.storage import Entry, Folder, open_folder
from ...loaders.core.tables import Table
from ..checks import check_ends, check_samples, first_faults

log = logging.getLogger(__name__)


class Outgoing:
    def __init__(self, folder: Folder, requested: list[str]) -> None:
        self.folder, self.index = folder, Index.read(folder)
        self.splits = self.index.sharded_splits(folder, requested)
        if tars := next(filter(None, (self.index.splits[name].tars for name in self.splits)), None):
            raise DataError(
                f"{folder}: is an index without its audio, which lies in {tars}. "
                "Make shards of it with `speechshards convert shards`, and push those."
            )
        self.schema = self.index.schema(folder, *self.splits)
        columns = ["id", OFFSET, SIZE, CHECKSUM, FRAMES]
        self._rows = Table(part for split in self.splits for part in self.index.table_parts(folder, split, columns))
        shards = [shard for split in self.splits for shard in self.index.splits[split].shards]
        self._spans = {shard: span for shard, *span in shard_spans(shards)}
        self._checked: dict[str, Entry | None] = {}
        for sidecar in self.index.sidecars:
            if sidecar.name == SKIPPED:
                sidecar.check(folder)
            elif sidecar.name == CARD and (card := folder.stat(CARD)) and card.size != sidecar.size:
                log.warning(f"{folder.locate(CARD)}: your edits do not go up. Make them in the card on the Hub.")
        self.omissions = read_skipped(folder)

    def check(self, shard: Shard) -> None:
        entry = self.folder.stat(shard.name)
        if not entry or self._checked.get(shard.name) != entry:
            self._refuse_damage(self.folder, shard)
            self._checked[shard.name] = entry

    @contextmanager
    def open(self, file: Shard | Sidecar) -> Iterator[str | bytes]:
        """A table's bytes, or a shard's path. A remote shard is copied to the temporary folder meanwhile."""
        if isinstance(file, Sidecar):
            yield file.read(self.folder)
        elif self.folder.is_local:
            self.check(file)
            yield self.folder.locate(file.name)
            if self.folder.stat(file.name) != self._checked[file.name]:
                raise DataError(f"{self.folder.locate(file.name)}: changed while it went up. Push again.")
        else:
            with tempfile.TemporaryDirectory(prefix="speechshards-push-", ignore_cleanup_errors=True) as directory:
                self.folder.refetching(partial(self._download, file, copy := open_folder(directory)))
                yield copy.locate(file.name)

    def _download(self, shard: Shard, copy: Folder) -> None:
        with copy.create(shard.name) as out:
            out.writelines(self.folder.chunks(shard.name, shard.size))
        self._refuse_damage(copy, shard)

    def _refuse_damage(self, folder: Folder, shard: Shard) -> None:
        home, rows = ShardFolder(folder), self._rows.read(None, *self._spans[shard])
        ends = check_ends(home, shard, rows["id"][0].as_py(), rows["id"][-1].as_py())
        if faults := first_faults(folder, shard, [*ends, *check_samples(home, shard, False, rows)]):
            raise DamageError("\n".join(faults).replace(folder.locate(shard.name), self.folder.locate(shard.name)))
