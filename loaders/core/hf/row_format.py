"""A source's rows as `datasets` holds them. Workers use this, and would take a second to import `datasets` itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..audio import AudioFormat, flac
from ..format import audio_field, sample_key


@dataclass(frozen=True)
class RowFormat:
    schema: pa.Schema
    audio_columns: list[str]
    audio_format: AudioFormat

    def table(self, rows: pa.Table, audio: Sequence[Sequence[bytes | memoryview]]) -> pa.Table:
        """`audio` has, for each row, the encoded audio of each column. Its path is named as in a shard."""
        keys = [sample_key(each) for each in rows["id"].to_pylist()]
        for number, column in enumerate(self.audio_columns):
            values = [row[number] for row in audio]
            fields = (audio_field(column, "flac" if value[:4] == flac.MAGIC else "wav") for value in values)
            parts = _binary(values), pa.array([f"{key}.{field}" for key, field in zip(keys, fields, strict=True)])
            rows = rows.append_column(column, pa.StructArray.from_arrays(parts, ["bytes", "path"]))
        if (rows := rows.select(self.schema.names)).schema == self.schema:
            return rows.replace_schema_metadata(self.schema.metadata)
        from datasets.table import table_cast

        return table_cast(rows, self.schema)


def _binary(values: list[bytes | memoryview]) -> pa.Array:
    """With one copy: `pa.array` makes several as its buffer grows."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(values), [None, *map(pa.py_buffer, (offsets, b"".join(values)))])
