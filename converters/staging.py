"""Writing every new file of a conversion into a work folder, from which they are committed together."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow.compute as pc

from ..loaders.core.corpus import Omission, Source
from ..loaders.core.digest import digest
from ..loaders.core.format import RATE, Index, Split, still_true
from ..loaders.core.prepare import Prepared, drain
from ..loaders.core.storage import Folder
from ..loaders.core.workers import Workers
from .content import Content
from .curation.base import Base
from .formats import SHARDS
from .manifests.loose import loose_tasks
from .merges import merges_for
from .placement import Placements
from .request import Request
from .shards import Packer, ShardPlan
from .sidecars import omissions_in, write_sidecars


@dataclass
class Stage:
    folder: Folder
    source: Source[Any]
    request: Request
    placements: Placements
    prepared: Prepared
    workers: Workers
    base: Base
    names: list[str] = field(default_factory=list)  # of the staged files, loose audio aside

    def write(self, old: Index | None, contents: dict[str, Content]) -> Index:
        """Returns the index of the output folder as it will be."""
        source, schema = self.source, self.base.schema(self.prepared.schema)
        splits = self.base.splits | self._write_splits(contents)
        splits = {name: splits[name] for name in (*(source.known_splits() or ()), *sorted(splits)) if name in splits}
        described = self.base.describe(source, self.request)
        merges = merges_for(self.request, old, splits)
        index = Index(*described, schema.names, source.audio_columns(), splits, merges, [], self.base.annotations.names)
        index, not_held = write_sidecars(index, schema, self._omissions(old), self.base.folder, self.folder)
        self._write_loose_audio(index)
        self.prepared.account.omissions += [each for each in not_held if each.split in contents]
        self.names += [sidecar.name for sidecar in index.sidecars]
        return index

    def _write_splits(self, contents: dict[str, Content]) -> dict[str, Split]:
        """Their shards and tables."""
        prepared, audio = self.prepared, self.source.audio_columns()
        placements = {name: self.placements.of(name, split.codec) for name, split in prepared.splits.items()}
        plans = {
            name: ShardPlan(name, split, contents[name].json_sizes, self.request, self.base.shard_count(name))
            for name, split in prepared.splits.items()
            if SHARDS in placements[name].formats
        }
        packer = Packer(self.base.in_tars(prepared.schema).names, audio, prepared.spool, self.folder)
        checksums = packer.write(plans.values(), self.workers, not any(p.loose_audio for p in placements.values()))
        splits = {}
        for name, split in prepared.splits.items():
            rows, columns, plan = split.rows, split.stored_columns(), plans.pop(name, None)
            parts = plan.stored_rows(columns, audio, checksums) if plan else rows.parts(columns)
            new = Split(
                utterances=len(rows),
                seconds=round(pc.sum(rows.column("duration").combine_chunks()).as_py(), 6),
                sampling_rates=sorted(rows.column(RATE).unique().to_pylist()),
                content=contents[name].digest,
                table=self.base.write_table(name, parts, self.folder),
                shards=[replace(each, version=digest(checksums[each])[:16]) for each in plan.shards] if plan else [],
                codec=split.codec if plan else "",
                channels=split.channels(),
                remarks=split.remarks(),
                **placements[name]._asdict(),
            )
            self.names += new.file_names()
            splits[name] = self.base.split_with(name, new)
        return splits

    def _write_loose_audio(self, index: Index) -> None:
        # Small splits go first, or their few clips would keep every file of the spool from being freed.
        tasks = [
            task
            for name, (rows, _) in sorted(self.prepared.splits.items(), key=lambda item: len(item[1].rows))
            if index.splits[name].loose_audio
            for task in loose_tasks(index.splits[name], rows, index.audio_columns, self.prepared.spool, self.folder)
        ]
        drain("Writing audio files", tasks, self.prepared.spool, self.workers, is_last=True)

    def _omissions(self, old: Index | None) -> list[Omission]:
        new = self.prepared.account.omissions
        if not old or not self.base.splits:
            return new
        earlier = omissions_in(self.base.folder, old)
        if not self.request.append:
            new = [each for each in new if each.split not in self.base.splits]
            return new + still_true(earlier, new, self.prepared.splits)
        added = {each for rows, _ in self.prepared.splits.values() for (each,) in rows.values("id")}
        return new + still_true((each for each in earlier if each.id not in added), new, ())
