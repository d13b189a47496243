"""Writing every new file of a conversion into a work folder, from which they are committed together."""

from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..loaders.digest import digest
from ..loaders.prepare.prepare import Prepared, piece_column
from ..loaders.prepare.workers import Task, Workers
from ..loaders.shards.index import CARD, FRAMES, RATE, SKIPPED, Index, Shard, Sidecar, Split, encode_table, hash_column
from ..loaders.shards.skipped import damaged_skipped, encode_skipped, read_skipped
from ..loaders.source import Source
from ..loaders.storage.folder import Folder
from ..loaders.utterance import Omission
from .card import card
from .manifests.formats import SHARDS
from .manifests.layout import Layouts
from .manifests.loose import loose_tasks
from .manifests.manifests import write_manifests
from .manifests.merges import merges_for
from .output.folder import Output, sole_folder
from .request import Request
from .shards import ShardPlan, json_rows


def content_digest(table: pa.Table, source: Source[Any]) -> str:
    """Of a prepared split's rows and samples, whatever their encoding."""
    content = xxhash.xxh3_128()
    for rows in json_rows(table.select(source.schema().names)):
        content.update(b"".join(rows))
    for column in (FRAMES, RATE, *map(hash_column, source.audio_columns())):
        content.update(table[column].to_numpy().tobytes())
    return content.hexdigest()


def _encoding_digest(table: pa.Table, source: Source[Any]) -> str:
    """Copied files can change their bytes and keep their samples."""
    pieces = [table[name] for name in map(piece_column, source.audio_columns()) if name in table.column_names]
    return xxhash.xxh3_128_hexdigest(b"".join(pc.struct_field(each, "checksum").to_numpy() for each in pieces))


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
        self, prepared: Prepared, layouts: Layouts, staying: list[str], workers: Workers
    ) -> tuple[Index, list[str]]:
        """The index of the output folder as it will be, and the names of the files staged for it."""
        source, old = self._source, self._output.index
        contents = {name: content_digest(table, source) for name, table in prepared.splits.items()}
        # Finished files are kept for a rerun, so other content must get another folder.
        encodings = [_encoding_digest(table, source) for table in prepared.splits.values()]
        name = f"staged-{digest(contents, encodings, list(map(layouts.of, contents)))}"
        self.folder = sole_folder(self.folder, name, "staged-")
        sharded = self._write_shards(
            prepared, [name for name in contents if SHARDS in layouts.of(name).formats], workers
        )
        splits, tables = {name: old.splits[name] for name in staying if old}, {}
        for name, content in contents.items():
            table, shards = sharded.get(name, (prepared.splits[name], []))
            pieces = set(map(piece_column, source.audio_columns()))
            table = tables[name] = table.select([column for column in table.column_names if column not in pieces])
            splits[name] = Split(
                utterances=len(table),
                seconds=round(pc.sum(table["duration"].combine_chunks()).as_py(), 6),
                sampling_rates=sorted(table[RATE].unique().to_pylist()),
                content=content,
                table=self._put(f"{name}/index.parquet", encode_table(table)),
                shards=shards,
                **layouts.of(name)._asdict(),
            )
            self._names += [shard.name for shard in shards]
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
        self, prepared: Prepared, splits: list[str], workers: Workers
    ) -> dict[str, tuple[pa.Table, list[Shard]]]:
        columns, request = (self._source.schema().names, self._source.audio_columns()), self._request
        plans = {
            name: ShardPlan(name, prepared.splits[name], *columns, request.shard_size, request.seed) for name in splits
        }
        tasks = [task for plan in plans.values() for task in plan.tasks(prepared.spool, self.folder)]
        results = iter(workers.run("Writing shards", tasks))
        return {name: (plan.table([next(results) for _ in plan.shards]), plan.shards) for name, plan in plans.items()}

    def _write_manifests(self, index: Index, tables: dict[str, pa.Table]) -> tuple[list[Sidecar], list[Omission]]:
        @cache
        def table(split: str) -> pa.Table:
            return tables[split] if split in tables else index.read_table(self._output.folder, split)

        exports = write_manifests(index, table, self._output.folder, self.folder)
        sidecars = [sidecar for export in exports for sidecar in export.sidecars]
        self._names += [sidecar.name for sidecar in sidecars]
        return sidecars, [omission for export in exports for omission in export.omissions]

    def _write_loose_audio(self, index: Index, prepared: Prepared, workers: Workers) -> None:
        tasks: list[Task[None]] = []
        for name, table in prepared.splits.items():
            if (split := index.splits[name]).loose_audio:
                tasks += loose_tasks(split, table, index.audio_columns, prepared.spool, self.folder)
                ids = table["id"].to_pylist()
                self._names += [split.loose_name(each, column) for each in ids for column in index.audio_columns]
        workers.run("Writing audio files", tasks)

    def _omissions(self, prepared: Prepared, staying: list[str]) -> list[Omission]:
        """Splits that stay keep their lines. Lines that belong to no split stay with them."""
        new = [each for each in prepared.account.omissions if each.split not in staying]
        old = [each for each in (self._old_omissions() if staying else ()) if not each.format]
        told = {encode_skipped([each]) for each in new} if old else set()
        return new + [each for each in old if each.split not in prepared.splits and encode_skipped([each]) not in told]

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
