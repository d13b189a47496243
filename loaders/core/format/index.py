"""`index.json`, which names every other file of an output folder."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import msgspec
import pyarrow as pa

from ..corpus import About, split_name
from ..errors import DamageError, DataError, MissingFileError
from ..storage import Folder
from .columns import RowGroups
from .files import INDEX, Sidecar
from .foreign import Layout
from .sample import audio_field, checksum, sample_key
from .table import PART_ROWS, read_parts

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Shard:
    name: str
    size: int
    utterances: int
    version: str = ""  # changes whenever its bytes do


@dataclass(frozen=True)
class Append:
    """Further rows of a split. They have a table of their own, so that adding them touches no earlier one."""

    table: Sidecar
    utterances: int


@dataclass(frozen=True)
class Split:
    utterances: int
    seconds: float
    sampling_rates: list[int]
    content: str  # a digest of the rows and their samples, whatever the formats
    formats: list[str]
    table: Sidecar  # of its first conversion
    shards: list[Shard] = field(default_factory=list)
    appends: list[Append] = field(default_factory=list)
    loose_audio: str | None = None  # the folder of the files that manifests refer to
    loose_format: str | None = None
    in_place: bool = False  # manifests refer to the shards or, without any, to the source files
    codec: str = ""  # of the audio in its shards, and their members' extension; empty where tars have several
    channels: list[int] = field(default_factory=lambda: [1])
    remarks: dict[str, int] | None = None  # how many utterances have each `Remark`; None where that was not counted
    curated: bool = False  # it was annotated or appended to. `content` stays that of its first conversion
    # Only where its shards are other people's tars:
    tars: str | None = None  # the folder that their names start at
    layout: Layout | None = None

    @property
    def folder(self) -> str:
        """Of its table and shards. In a Hub repository it can differ from the split's name."""
        return self.table.name.rpartition("/")[0]

    @property
    def tables(self) -> dict[Sidecar, int]:
        """All that hold its rows, in order, with the number in each."""
        appended = {each.table: each.utterances for each in self.appends}
        return {self.table: self.utterances - sum(appended.values())} | appended

    def with_tables(self, tables: Iterable[Sidecar]) -> Split:
        """One in place of each that it has."""
        first, *others = tables
        appends = [replace(each, table=table) for each, table in zip(self.appends, others, strict=True)]
        return replace(self, table=first, appends=appends)

    def file_names(self) -> list[str]:
        """Those in the output folder, loose audio aside."""
        return [*(table.name for table in self.tables), *(shard.name for shard in self.shards if self.tars is None)]

    def loose_name(self, utterance_id: str, audio_column: str = "audio") -> str:
        return f"{self.loose_audio}/{sample_key(utterance_id)}.{audio_field(audio_column, str(self.loose_format))}"


@dataclass(frozen=True)
class Index:
    source: str
    about: About
    settings: dict[str, Any]
    columns: list[str]  # besides the audio; their types are in the tables
    audio_columns: list[str]
    splits: dict[str, Split]
    merges: dict[str, list[str]] = field(default_factory=dict)
    sidecars: list[Sidecar] = field(default_factory=list)  # the card, the omissions and the manifests
    annotations: list[str] = field(default_factory=list)  # those of `columns` that the tars lack

    def encode(self) -> bytes:
        body = {"format_version": FORMAT_VERSION, **asdict(self)}
        return json.dumps({**body, "checksum": _digest(body)}, indent=1, ensure_ascii=False).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes, where: str) -> Index:
        try:
            body = json.loads(data)
            if body["format_version"] > FORMAT_VERSION:
                raise DataError(f"{where}: has format version {body['format_version']}. Upgrade speechshards.")
            if body.pop("checksum") != _digest(body):
                raise ValueError
            index = msgspec.convert(_migrated(body), cls)
        except ValueError, KeyError, TypeError:
            raise DamageError(f"{where}: is damaged, or is not a speechshards index. Copy it again.") from None
        for name in (*index.file_names(), *(split.loose_audio or "" for split in index.splits.values())):
            if name.startswith("/") or ".." in name.split("/"):
                raise DamageError(f"{where}: names {name!r}, which is outside its folder. Do not use this dataset.")
        return index

    @classmethod
    def read(cls, folder: Folder) -> Index:
        try:
            return folder.refetching(lambda: cls.decode(folder.read(INDEX), folder.locate(INDEX)))
        except MissingFileError:
            raise DataError(
                f"{folder}: has no {INDEX}, so it is unfinished or is not a speechshards dataset. "
                "Check the path, or run the `speechshards convert` or `annotate` command again to finish it."
            ) from None

    @property
    def keeps_channels(self) -> bool:
        """Otherwise readers mix them down, where a kept file has several."""
        return self.settings.get("channels") == "keep"

    @property
    def channels(self) -> int | None:
        """The most that an utterance has, where they are kept."""
        return max(max(split.channels) for split in self.splits.values()) if self.keeps_channels else None

    @property
    def sampling_rate(self) -> int | None:
        """Where all utterances have the same."""
        rates = {rate for split in self.splits.values() for rate in split.sampling_rates}
        return rates.pop() if len(rates) == 1 else None

    def file_names(self) -> list[str]:
        """Every file but the index itself and loose audio."""
        files = [name for split in self.splits.values() for name in split.file_names()]
        return files + [sidecar.name for sidecar in self.sidecars]

    def split_names(self, folder: Folder, requested: Sequence[str] | None = None) -> list[str]:
        """The stored names of the requested splits, by default of all."""
        names = list(dict.fromkeys(map(split_name, requested or ()))) or list(self.splits)
        if unknown := [name for name in names if name not in self.splits]:
            raise DataError(f"{folder}: has no split {unknown[0]!r}. Choose from: {', '.join(self.splits)}.")
        return names

    def sharded_splits(self, folder: Folder, requested: Sequence[str] | None = None) -> list[str]:
        """Like `split_names`, and by default all that have shards."""
        names = self.split_names(folder, requested)
        sharded = [name for name in names if self.splits[name].shards]
        if not sharded or (requested and sharded != names):
            bare = ", ".join(name for name in names if name not in sharded)
            raise DataError(f"{folder}: has manifests but no shards for {bare}. Convert with `--to webdataset`.")
        return sharded

    def read_table(self, folder: Folder, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.table_parts(folder, split, columns))

    def table_parts(
        self, folder: Folder, split: str, columns: Sequence[str] | None = None, rows: int = PART_ROWS
    ) -> Iterator[pa.Table]:
        """Like `read_table`, some thousands of rows at a time."""
        for table in self.splits[split].tables:
            yield from read_parts(folder, table, columns, rows)

    def table_schema(self, folder: Folder, *splits: str) -> pa.Schema:
        """Of the smallest table of these splits, or of any, with the columns that say where the audio lies."""
        tables = (each for name in splits or self.splits for each in self.splits[name].tables.items())
        table, count = min(tables, key=lambda each: each[0].size)
        return folder.refetching(lambda: RowGroups(folder, {table: count}).schema())

    def schema(self, folder: Folder, *splits: str) -> pa.Schema:
        """Of `columns`, which are the same in all splits."""
        stored = self.table_schema(folder, *splits)
        return pa.schema(map(stored.field, self.columns))


def remarks_in_words(counts: Iterable[dict[str, int] | None]) -> str:
    """Of several splits together."""
    total = sum((Counter(each or {}) for each in counts), Counter[str]())
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in total.items())


def is_index(head: bytes) -> bool:
    """Going by the start of a file. Other programs write an `index.json` too."""
    return all(key in head[: 1 << 10] for key in (b'"format_version"', b'"source"', b'"about"'))


def shard_spans(shards: list[Shard]) -> Iterator[tuple[Shard, int, int]]:
    """Each shard with its first row in the split's table, and the row after its last."""
    first = 0
    for shard in shards:
        yield shard, first, first + shard.utterances
        first += shard.utterances


def _migrated(body: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one codec for all splits, and a version only for each split."""
    if body["format_version"] == 1:
        for split in body["splits"].values():
            split["codec"] = body["settings"]["audio"] if split["shards"] else ""
            split["shards"] = [shard | {"version": split["table"]["checksum"]} for shard in split["shards"]]
    return body


def _digest(body: dict[str, Any]) -> str:
    return f"{checksum(json.dumps(body, sort_keys=True).encode()):016x}"
