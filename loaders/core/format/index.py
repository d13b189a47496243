"""The index of an output folder: `index.json`, and a Parquet table for each split.

A split's table has a row for each utterance, in stored order: the dataset's columns, then those named here.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from ..corpus import About, split_name
from ..errors import DamageError, DataError, MissingFileError
from ..storage import Folder
from .foreign import Layout
from .sample import audio_field, checksum, sample_key

FORMAT_VERSION = 2
INDEX = "index.json"
CARD = "README.md"
SKIPPED = "skipped.jsonl"
WORK = ".speechshards-work"  # there while a conversion is unfinished
# A plain rerun goes by sizes and times, which damage need not change.
REMEDY = "Copy it again, or repeat the `convert` command with --overwrite."

NUM_CHANNELS = pa.field("num_channels", pa.uint8())  # only where the audio keeps its own
GAIN = pa.field("gain_db", pa.float32())  # only where it was normalised
FRAMES = "_frames"
RATE = "_sampling_rate"
# Only where the split has shards. The checksum covers all of a sample, headers included.
SHARD, OFFSET, SIZE, CHECKSUM = "_shard", "_offset", "_size", "_checksum"

_ROW_GROUP = 1 << 17
_BATCH = 8192
_CHUNK_SIZE = 8 << 20


def hash_column(audio_column: str) -> str:
    """Holds a hash of that audio's samples, whatever their encoding."""
    return f"_{audio_column}_hash"


def path_column(audio_column: str) -> str:
    """Only where a split has no audio of its own: holds the path of the source file."""
    return f"_{audio_column}_path"


def offset_column(audio_column: str) -> str:
    """Only for other people's tars: holds where that audio member's content starts."""
    return f"_{audio_column}_offset"


def size_column(audio_column: str) -> str:
    """Holds the bytes of that audio member."""
    return f"_{audio_column}_size"


@dataclass(frozen=True)
class Sidecar:
    """A file that is checked as a whole."""

    name: str
    size: int
    checksum: str

    @classmethod
    def of(cls, name: str, data: bytes) -> Sidecar:
        return cls(name, len(data), f"{checksum(data):016x}")

    @classmethod
    def of_file(cls, name: str, file: IO[bytes]) -> Sidecar:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return cls(name, size, hashlib.file_digest(file, xxhash.xxh3_64).hexdigest())  # type: ignore[call-overload]

    def read(self, folder: Folder) -> bytes:
        def read() -> bytes:
            if Sidecar.of(self.name, data := folder.read(self.name)) != self:
                raise self._mismatch(folder)
            return data

        return folder.refetching(read)

    def check(self, folder: Folder) -> None:
        """Like `read`, without holding the file."""

        def check() -> None:
            digest = xxhash.xxh3_64()
            for start in range(0, self.size + 1, _CHUNK_SIZE):  # past its end, in case it has grown
                digest.update(folder.read(self.name, start, _CHUNK_SIZE))
            if digest.hexdigest() != self.checksum:
                raise self._mismatch(folder)

        folder.refetching(check)

    def _mismatch(self, folder: Folder) -> DamageError:
        return DamageError(f"{folder.locate(self.name)}: does not match its checksum in {INDEX}. {REMEDY}")


@dataclass(frozen=True)
class Shard:
    name: str
    size: int
    utterances: int
    version: str = ""  # changes whenever its bytes do


@dataclass(frozen=True)
class Split:
    utterances: int
    seconds: float
    sampling_rates: list[int]
    content: str  # a digest of the rows and their samples, whatever the formats
    formats: list[str]
    table: Sidecar
    shards: list[Shard] = field(default_factory=list)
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

    def file_names(self) -> list[str]:
        """Those in the output folder, loose audio aside."""
        return [self.table.name, *(shard.name for shard in self.shards if self.tars is None)]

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
    annotations: list[str] = field(
        default_factory=list
    )  # those of `columns` that are in the tables, but not in the tars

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

    def sharded_splits(self, folder: Folder, requested: Sequence[str] | None = None) -> list[str]:
        """The stored names of the requested splits (by default all that have shards)."""
        names = [split_name(name) for name in requested] if requested else list(self.splits)
        if unknown := [name for name in names if name not in self.splits]:
            raise DataError(f"{folder}: has no split {unknown[0]!r}. Choose from: {', '.join(self.splits)}.")
        sharded = [name for name in dict.fromkeys(names) if self.splits[name].shards]
        if not sharded or (requested and set(sharded) != set(names)):
            bare = ", ".join(name for name in names if name not in sharded)
            raise DataError(f"{folder}: has manifests but no shards for {bare}. Convert with `--to webdataset`.")
        return sharded

    def open_table(self, folder: Folder, split: str) -> pq.ParquetFile:
        table = self.splits[split].table
        if not folder.is_local:
            return pq.ParquetFile(pa.BufferReader(table.read(folder)))
        table.check(folder)
        return pq.ParquetFile(pa.OSFile(os.fsencode(folder.locate(table.name))), pre_buffer=False)

    def read_table(self, folder: Folder, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.open_table(folder, split).read(columns)

    def table_parts(self, folder: Folder, split: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Like `read_table`, a few thousand rows at a time."""
        batches = self.open_table(folder, split).iter_batches(_BATCH, columns=columns, use_threads=False)
        return (pa.Table.from_batches([batch]) for batch in batches)

    def schema(self, folder: Folder, split: str) -> pa.Schema:
        """Of `columns`."""
        return pa.schema(map(self.open_table(folder, split).schema_arrow.field, self.columns))


def remarks_in_words(counts: Iterable[dict[str, int] | None]) -> str:
    """Of several splits together."""
    total = sum((Counter(each or {}) for each in counts), Counter[str]())
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in total.items())


def is_index(head: bytes) -> bool:
    """Going by the start of a file. Other programs write an `index.json` too."""
    return all(key in head[: 1 << 10] for key in (b'"format_version"', b'"source"', b'"about"'))


def write_table(parts: Iterable[pa.Table], folder: Folder, name: str) -> Sidecar:
    """The bytes do not depend on where the parts end."""
    parts = iter(parts)
    held = next(parts)
    with folder.create(name) as file:
        with pq.ParquetWriter(
            file, held.schema, compression="zstd", use_dictionary=False, write_page_checksum=True
        ) as writer:
            for part in parts:
                if len(held := pa.concat_tables([held, part])) > _ROW_GROUP:
                    writer.write_table(held[:_ROW_GROUP].combine_chunks())
                    held = held[_ROW_GROUP:]
            writer.write_table(held.combine_chunks())
        return Sidecar.of_file(name, file)


def as_stored(schema: pa.Schema) -> pa.Schema:
    """Parquet lacks some types, such as timestamps in seconds."""
    pq.write_table(schema.empty_table(), out := pa.BufferOutputStream())
    return pq.read_schema(pa.BufferReader(out.getvalue()))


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
