"""Writing every new file of a conversion into a work folder, from which they are committed together."""

from dataclasses import replace
from typing import Any

import pyarrow.compute as pc
import xxhash

from ..loaders.core.corpus import Omission, Source
from ..loaders.core.digest import digest
from ..loaders.core.format import (
    CARD,
    RATE,
    SKIPPED,
    Index,
    Shard,
    Sidecar,
    Split,
    damaged_skipped,
    encode_skipped,
    read_skipped,
    still_true,
    write_table,
)
from ..loaders.core.prepare import Prepared, drain, piece_columns
from ..loaders.core.storage import Folder
from ..loaders.core.tables.paged import PagedTable
from ..loaders.core.workers import Workers
from .card import card
from .content import Content
from .manifests.formats import SHARDS
from .manifests.layout import Layouts
from .manifests.loose import loose_tasks
from .manifests.manifests import write_manifests
from .manifests.merges import merges_for
from .manifests.tables import Tables
from .output.folder import Output, sole_folder
from .request import Request
from .shard_plan import plan_shards
from .shards import Packer


def _encoding_digest(table: PagedTable, source: Source[Any]) -> str:
    """Copied files can change their bytes and keep their samples."""
    checksums = xxhash.xxh3_128()
    for name in piece_columns(source.audio_columns()):
        for part in table.parts([name]) if name in table.schema.names else ():
            checksums.update(pc.struct_field(part[name], "checksum").to_numpy())
    return checksums.hexdigest()


class Stage:
    def __init__(
        self, source: Source[Any], settings: dict[str, Any], request: Request, output: Output, scratch: Folder
    ) -> None:
        self.folder = scratch  # `write` narrows it
        self._source = source
        self._settings = settings
        self._request = request
        self._output = output
        self._names: list[str] = []

    def write(
        self, prepared: Prepared, contents: dict[str, Content], layouts: Layouts, staying: list[str], workers: Workers
    ) -> tuple[Index, list[str]]:
        """The index of the output folder as it will be, and the names of its staged files, loose audio aside."""
        source, old = self._source, self._output.index
        digests = {name: content.digest for name, content in contents.items()}
        # Finished files are kept for a rerun, so other content must get another folder.
        encodings = [_encoding_digest(table, source) for table in prepared.splits.values()]
        name = f"staged-{digest(digests, encodings, list(map(layouts.of, contents)))}"
        self.folder = sole_folder(self.folder, name, "staged-")
        shards, tables = self._write_shards(prepared, contents, layouts, workers)
        splits = {name: old.splits[name] for name in staying if old}
        for name, table in tables.items():
            splits[name] = Split(
                utterances=len(table),
                seconds=round(pc.sum(table.column("duration").combine_chunks()).as_py(), 6),
                sampling_rates=sorted(table.column(RATE).unique().to_pylist()),
                content=digests[name],
                table=self._put_table(f"{name}/index.parquet", table),
                shards=shards.get(name, []),
                **layouts.of(name)._asdict(),
            )
            self._names += [shard.name for shard in splits[name].shards]
        order = dict.fromkeys((*(source.known_splits() or ()), *sorted(splits)))
        splits = {name: splits[name] for name in order if name in splits}
        columns, merges = (source.schema().names, source.audio_columns()), merges_for(self._request, old, splits)
        index = Index(source.name, source.about, self._settings, *columns, splits, merges)
        manifests, not_held = self._write_manifests(index, tables)
        self._write_loose_audio(index, prepared, workers)
        sidecars = [
            self._put(CARD, card(index, source.schema())),
            self._put(SKIPPED, encode_skipped(self._omissions(prepared, staying) + not_held)),
        ]
        prepared.account.omissions += [each for each in not_held if each.split in tables]
        return replace(index, sidecars=sidecars + manifests), self._names

    def _write_shards(
        self, prepared: Prepared, contents: dict[str, Content], layouts: Layouts, workers: Workers
    ) -> tuple[dict[str, list[Shard]], dict[str, PagedTable]]:
        """Also returns every split's table as it will be stored."""
        audio_columns = self._source.audio_columns()
        plans = {
            name: plan_shards(prepared.splits[name], name, content.json_sizes, audio_columns, self._request)
            for name, content in contents.items()
            if SHARDS in layouts.of(name).formats
        }
        packer = Packer(self._source.schema().names, audio_columns, prepared.spool, self.folder)
        checksums = packer.write(plans.values(), workers, not any(layouts.of(name).loose_audio for name in contents))
        pieces, tables = set(piece_columns(audio_columns)), {}
        for name, table in prepared.splits.items():
            parts = plans[name].stored_rows(checksums) if name in plans else table.parts()
            tables[name] = PagedTable(part.drop_columns(list(pieces.intersection(part.column_names))) for part in parts)
        return {name: plan.shards for name, plan in plans.items()}, tables

    def _write_manifests(self, index: Index, tables: dict[str, PagedTable]) -> tuple[list[Sidecar], list[Omission]]:
        exports = write_manifests(index, Tables(index, self._output.folder, tables), self._output.folder, self.folder)
        sidecars = [sidecar for export in exports for sidecar in export.sidecars]
        self._names += [sidecar.name for sidecar in sidecars]
        return sidecars, [omission for export in exports for omission in export.omissions]

    def _write_loose_audio(self, index: Index, prepared: Prepared, workers: Workers) -> None:
        # Small splits go first, or their few pieces would keep every reel from being freed.
        tasks = [
            task
            for name, table in sorted(prepared.splits.items(), key=lambda item: len(item[1]))
            if index.splits[name].loose_audio
            for task in loose_tasks(index.splits[name], table, index.audio_columns, prepared.spool, self.folder)
        ]
        drain("Writing audio files", tasks, prepared.spool, workers, is_last=True)

    def _omissions(self, prepared: Prepared, staying: list[str]) -> list[Omission]:
        new = [each for each in prepared.account.omissions if each.split not in staying]
        return new + still_true(self._old_omissions() if staying else [], new, prepared.splits)

    def _old_omissions(self) -> list[Omission]:
        """The new index would vouch for a list that has lost lines. Emptying it is the way to go on without it."""
        folder, index = self._output.folder, self._output.index
        if index and (data := folder.read(SKIPPED)) and Sidecar.of(SKIPPED, data) not in index.sidecars:
            raise damaged_skipped(folder)
        return read_skipped(folder)

    def _put(self, name: str, data: bytes) -> Sidecar:
        self.folder.write(name, data)
        self._names.append(name)
        return Sidecar.of(name, data)

    def _put_table(self, name: str, table: PagedTable) -> Sidecar:
        with self.folder.create(name) as file:
            write_table(table, file)
            self._names.append(name)
            return Sidecar.of_file(name, file)
