"""One file of a `datasets` cache, as a worker writes it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..prepare import Spool, piece_columns
from ..storage import Folder
from ..tables import spans
from .row_format import RowFormat

_BATCH_SIZE = 8 << 20


def write_file(rows: pa.Table, row_format: RowFormat, spool: Spool, folder: Folder, name: str) -> int:
    size, open_writer = 0, pq.ParquetWriter if name.endswith(".parquet") else pa.ipc.new_stream
    with folder.create(name) as file, open_writer(file, row_format.schema) as writer:
        for first, last in spans(audio_sizes(rows, row_format), _BATCH_SIZE):
            batch = rows.slice(first, last - first)
            audio = dict(spool.gather(batch.select(piece_columns(row_format.audio_columns)).columns))
            table = row_format.table(batch, [audio[number] for number in range(len(batch))])
            writer.write_table(table)
            size += table.nbytes
    return size


def audio_sizes(rows: pa.Table, row_format: RowFormat) -> np.ndarray:
    pieces = rows.select(piece_columns(row_format.audio_columns)).columns
    return np.sum([pc.struct_field(column, "size").to_numpy() for column in pieces], axis=0)
