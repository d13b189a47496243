"""Writing every new file of a conversion into a work folder, from which they are committed together."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..loaders.audio.codec import AudioFormat
from ..loaders.prepare.prepare import Prepared, piece_column
from ..loaders.prepare.workers import Workers
from ..loaders.shards.index import CARD, FRAMES, RATE, SKIPPED, Index, Shard, Sidecar, Split, encode_table, hash_column
from ..loaders.shards.skipped import encode_skipped, read_skipped
from ..loaders.source import Source
from ..loaders.storage.folder import Folder
from ..loaders.utterance import Omission
from .card import card
from .output.folder import Output
from .request import Request
from .shards import ShardPlan, json_rows


def digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())


def content_digest(table: pa.Table, source: Source[Any]) -> str:
    """Of a prepared split's rows and samples, whatever their encoding."""
    content = xxhash.xxh3_128()
    for rows in json_rows(table.select(source.schema().names)):
        content.update(b"".join(rows))
    for column in (FRAMES, RATE, *map(hash_column, source.audio_columns())):
        content.update(table[column].to_numpy().tobytes())
    return content.hexdigest()


def spool_format(request: Request, index: Index | None, source: Source[Any]) -> AudioFormat | None:
    return request.audio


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

    def write(self, prepared: Prepared, staying: list[str], workers: Workers) -> tuple[Index, list[str]]:
        """The index of the output folder as it will be, and the names of the files staged for it."""
        source, request, old = self._source, self._request, self._output.index
        contents = {name: content_digest(table, source) for name, table in prepared.splits.items()}
        # Finished files are kept for a rerun, so other content must get another folder.
        self.folder /= f"staged-{digest(contents, sorted(request.formats))}"
        splits = {name: old.splits[name] for name in staying if old}
        for name, (table, shards) in self._write_shards(prepared, workers).items():
            table = table.drop_columns([piece_column(column) for column in source.audio_columns()])
            splits[name] = Split(
                utterances=len(table),
                seconds=round(pc.sum(table["duration"].combine_chunks()).as_py(), 6),
                sampling_rates=sorted(table[RATE].unique().to_pylist()),
                content=contents[name],
                formats=sorted(request.formats),
                table=self._put(f"{name}/index.parquet", encode_table(table)),
                shards=shards,
            )
            self._names += [shard.name for shard in shards]
        order = dict.fromkeys((*(source.known_splits() or ()), *sorted(splits)))
        splits = {name: splits[name] for name in order if name in splits}
        index = Index(source.name, source.about, self._settings, source.schema().names, source.audio_columns(), splits)
        sidecars = [
            self._put(CARD, card(index, source.schema())),
            self._put(SKIPPED, encode_skipped(self._omissions(prepared, staying))),
        ]
        return replace(index, sidecars=sidecars), self._names

    def _write_shards(self, prepared: Prepared, workers: Workers) -> dict[str, tuple[pa.Table, list[Shard]]]:
        columns, request = (self._source.schema().names, self._source.audio_columns()), self._request
        plans = {
            name: ShardPlan(name, table, *columns, request.shard_size, request.seed)
            for name, table in prepared.splits.items()
        }
        tasks = [task for plan in plans.values() for task in plan.tasks(prepared.spool, self.folder)]
        results = iter(workers.run("Writing shards", tasks))
        return {name: (plan.table([next(results) for _ in plan.shards]), plan.shards) for name, plan in plans.items()}

    def _omissions(self, prepared: Prepared, staying: list[str]) -> list[Omission]:
        """Splits that stay keep their lines. Lines that belong to no split stay with them."""
        new = [each for each in prepared.account.omissions if each.split not in staying]
        old = [each for each in (read_skipped(self._output.folder) if staying else ()) if not each.format]
        told = {(each.id, each.split, each.reason, each.cause) for each in new}
        return new + [
            each
            for each in old
            if each.split not in prepared.splits and (each.id, each.split, each.reason, each.cause) not in told
        ]

    def _put(self, name: str, data: bytes) -> Sidecar:
        self.folder.write(name, data)
        self._names.append(name)
        return Sidecar.of(name, data)
