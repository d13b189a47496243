"""One file of a `datasets` cache, as a worker writes it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..prepare.spool import Spool, piece_columns
from ..storage.folder import Folder
from ..tables.batches import spans
from .layout import Layout

_BATCH_SIZE = 8 << 20


def write_file(rows: pa.Table, layout: Layout, spool: Spool, folder: Folder, name: str) -> int:
    size, open_writer = 0, pq.ParquetWriter if name.endswith(".parquet") else pa.ipc.new_stream
    with folder.create(name) as file, open_writer(file, layout.schema) as writer:
        for first, last in spans(audio_sizes(rows, layout), _BATCH_SIZE):
            batch = rows.slice(first, last - first)
            audio = dict(spool.gather(batch.select(piece_columns(layout.audio_columns)).columns))
            table = layout.table(batch, [audio[number] for number in range(len(batch))])
            writer.write_table(table)
            size += table.nbytes
    return size


def audio_sizes(rows: pa.Table, layout: Layout) -> np.ndarray:
    pieces = rows.select(piece_columns(layout.audio_columns)).columns
    return np.sum([pc.struct_field(column, "size").to_numpy() for column in pieces], axis=0)
