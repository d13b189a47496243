"""A source's rows as `datasets` holds them. Workers use this, and would take a second to import `datasets` itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..audio import Encoding, codec_of
from ..format import audio_field, sample_key
from ..prepare import Spool, spooled
from ..spans import runs
from ..storage import Folder

_BATCH_SIZE = 8 << 20


@dataclass(frozen=True)
class RowFormat:
    schema: pa.Schema
    audio_columns: list[str]
    encoding: Encoding

    def table(self, rows: pa.Table, audio: Sequence[Sequence[bytes | memoryview]]) -> pa.Table:
        """`audio` has, for each row, the encoded audio of each column. Its path is named as in a shard."""
        keys = [sample_key(each) for each in rows["id"].to_pylist()]
        for number, column in enumerate(self.audio_columns):
            values = [row[number] for row in audio]
            fields = (audio_field(column, codec_of(value).name) for value in values)
            parts = _binary(values), pa.array([f"{key}.{field}" for key, field in zip(keys, fields, strict=True)])
            rows = rows.append_column(column, pa.StructArray.from_arrays(parts, ["bytes", "path"]))
        if (rows := rows.select(self.schema.names)).schema == self.schema:
            return rows.replace_schema_metadata(self.schema.metadata)
        from datasets.table import table_cast

        return table_cast(rows, self.schema)

    def write(self, rows: pa.Table, spool: Spool, folder: Folder, name: str) -> int:
        """One file of a cache. Returns its size in memory."""
        size, open_writer = 0, pq.ParquetWriter if name.endswith(".parquet") else pa.ipc.new_stream
        with folder.create(name) as file, open_writer(file, self.schema) as writer:
            for first, last in runs(spooled(rows, "size").sum(axis=0), _BATCH_SIZE):
                audio = dict(spool.gather(batch := rows[first:last]))
                writer.write_table(table := self.table(batch, [audio[number] for number in range(len(batch))]))
                size += table.nbytes
        return size


def _binary(values: list[bytes | memoryview]) -> pa.Array:
    """With one copy: `pa.array` makes several as its buffer grows."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(values), [None, *map(pa.py_buffer, (offsets, b"".join(values)))])
