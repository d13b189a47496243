"""Writing every new file of a conversion into a work folder, from which they are committed together."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow.compute as pc

from ..loaders.core.corpus import Omission, Source
from ..loaders.core.format import (
    CARD,
    RATE,
    SKIPPED,
    Index,
    Sidecar,
    Split,
    damaged_skipped,
    encode_skipped,
    read_skipped,
    still_true,
    write_table,
)
from ..loaders.core.prepare import Prepared, drain, spooled_columns
from ..loaders.core.storage import Folder
from ..loaders.core.tables import Table
from ..loaders.core.workers import Workers
from .card import card
from .content import Content
from .formats import SHARDS
from .manifests.loose import loose_tasks
from .manifests.manifests import write_manifests
from .manifests.tables import Tables
from .merges import merges_for
from .output.folder import Output
from .placement import Placements
from .request import Request
from .shards import Packer, ShardPlan


@dataclass
class Stage:
    folder: Folder
    source: Source[Any]
    request: Request
    placements: Placements
    prepared: Prepared
    workers: Workers
    names: list[str] = field(default_factory=list)  # of the staged files, loose audio aside

    def write(self, output: Output, contents: dict[str, Content], staying: list[str]) -> Index:
        """Returns the index of the output folder as it will be."""
        source, old = self.source, output.index
        splits, tables = self._write_splits(contents)
        splits |= {name: old.splits[name] for name in staying if old}
        splits = {name: splits[name] for name in (*(source.known_splits() or ()), *sorted(splits)) if name in splits}
        columns, merges = (self.prepared.schema.names, source.audio_columns()), merges_for(self.request, old, splits)
        index = Index(source.name, source.about, self.request.settings(source), *columns, splits, merges)
        exports = write_manifests(index, Tables(index, output.folder, tables), output.folder, self.folder)
        self._write_loose_audio(index)
        new = [each for each in self.prepared.account.omissions if each.split not in staying]
        not_held = [omission for export in exports for omission in export.omissions]
        omissions = new + still_true(_omissions_in(output) if staying else [], new, tables) + not_held
        self.prepared.account.omissions += [each for each in not_held if each.split in tables]
        sidecars = [self._put(CARD, card(index, self.prepared.schema)), self._put(SKIPPED, encode_skipped(omissions))]
        sidecars += [sidecar for export in exports for sidecar in export.sidecars]
        self.names += [sidecar.name for sidecar in sidecars]
        return replace(index, sidecars=sidecars)

    def _write_splits(self, contents: dict[str, Content]) -> tuple[dict[str, Split], dict[str, Table]]:
        """Their shards and tables."""
        audio, placements = (
            self.source.audio_columns(),
            {name: self.placements.of(name, split.codec) for name, split in self.prepared.splits.items()},
        )
        plans = {
            name: ShardPlan(name, split, contents[name].json_sizes, self.request)
            for name, split in self.prepared.splits.items()
            if SHARDS in placements[name].formats
        }
        packer = Packer(self.prepared.schema.names, audio, self.prepared.spool, self.folder)
        checksums = packer.write(plans.values(), self.workers, not any(p.loose_audio for p in placements.values()))
        splits, tables = {}, {}
        for name, (table, codec, channels) in self.prepared.splits.items():
            columns, plan = (
                [c for c in table.schema.names if c not in spooled_columns(len(audio))],
                plans.pop(name, None),
            )
            tables[name] = table = Table(plan.stored_rows(columns, audio, checksums) if plan else table.parts(columns))
            with self.folder.create(f"{name}/index.parquet") as file:
                write_table(table, file)
                sidecar = Sidecar.of_file(f"{name}/index.parquet", file)
            splits[name] = Split(
                utterances=len(table),
                seconds=round(pc.sum(table.column("duration").combine_chunks()).as_py(), 6),
                sampling_rates=sorted(table.column(RATE).unique().to_pylist()),
                content=contents[name].digest,
                table=sidecar,
                shards=plan.shards if plan else [],
                codec=codec if plan else "",
                channels=channels,
                remarks=self.prepared.account.remark_counts(name),
                **placements[name]._asdict(),
            )
            self.names += [sidecar.name, *(shard.name for shard in splits[name].shards)]
        return splits, tables

    def _write_loose_audio(self, index: Index) -> None:
        # Small splits go first, or their few clips would keep every file of the spool from being freed.
        tasks = [
            task
            for name, (table, _, _) in sorted(self.prepared.splits.items(), key=lambda item: len(item[1].rows))
            if index.splits[name].loose_audio
            for task in loose_tasks(index.splits[name], table, index.audio_columns, self.prepared.spool, self.folder)
        ]
        drain("Writing audio files", tasks, self.prepared.spool, self.workers, is_last=True)

    def _put(self, name: str, data: bytes) -> Sidecar:
        self.folder.write(name, data)
        return Sidecar.of(name, data)


def _omissions_in(output: Output) -> list[Omission]:
    """The new index would vouch for a list that has lost lines. Emptying it is the way to go on without it."""
    folder, index = output.folder, output.index
    if index and (data := folder.read(SKIPPED)) and Sidecar.of(SKIPPED, data) not in index.sidecars:
        raise damaged_skipped(folder)
    return read_skipped(folder)
