"""A Parquet table with a row for each utterance, in stored order: the dataset's columns, then those named here."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import Folder
from .files import Sidecar

NUM_CHANNELS = pa.field("num_channels", pa.uint8())  # only where the audio keeps its own
GAIN = pa.field("gain_db", pa.float32())  # only where it was normalised
FRAMES = "_frames"
RATE = "_sampling_rate"
# Only where the split has shards. The checksum covers all of a sample, headers included.
SHARD, OFFSET, SIZE, CHECKSUM = "_shard", "_offset", "_size", "_checksum"

PART_ROWS = 8192
_ROW_GROUP = 1 << 17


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


def read_parts(
    folder: Folder, table: Sidecar, columns: Sequence[str] | None = None, rows: int = PART_ROWS
) -> Iterator[pa.Table]:
    """Once the file has passed its checksum."""
    if folder.is_local:
        table.check(folder)
    file = pa.OSFile(os.fsencode(folder.locate(table.name))) if folder.is_local else pa.BufferReader(table.read(folder))
    batches = pq.ParquetFile(file, pre_buffer=False).iter_batches(rows, columns=columns, use_threads=False)
    return (pa.Table.from_batches([batch]) for batch in batches)


def write_table(parts: Iterable[pa.Table], folder: Folder, name: str) -> Sidecar:
    """The bytes do not depend on where the parts end."""
    first = next(groups := _row_groups(iter(parts)))
    options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
    with folder.create(name) as file:
        with pq.ParquetWriter(file, first.schema, **options) as writer, ThreadPoolExecutor(1) as thread:
            list(thread.map(writer.write_table, chain([first], groups), buffersize=1))  # while the next group is made
        return Sidecar.of_file(name, file)


def _row_groups(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
    held = next(parts)
    for part in parts:
        if len(held := pa.concat_tables([held, part])) > _ROW_GROUP:
            yield held[:_ROW_GROUP].combine_chunks()
            held = held[_ROW_GROUP:]
    yield held.combine_chunks()


def as_stored(schema: pa.Schema) -> pa.Schema:
    """Parquet lacks some types, such as timestamps in seconds."""
    pq.write_table(schema.empty_table(), out := pa.BufferOutputStream())
    return pq.read_schema(pa.BufferReader(out.getvalue()))
