"""Writing prepared splits as the files of a `datasets` cache, a task for each file."""

from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from datasets import SplitInfo
from datasets.naming import filenames_for_dataset_split

from ..prepare.prepare import Prepared
from ..prepare.spool import Spool, piece_columns
from ..prepare.workers import Deferred, Task, Workers
from ..storage.folder import Folder
from ..tables.batches import spans
from ..tables.paged import PagedTable
from .layout import Layout

FILE_SIZE = 128 << 20
_BATCH_SIZE = 8 << 20


def write_cache(
    prepared: Prepared, layout: Layout, folder: Folder, name: str, file_format: str, file_size: int, workers: Workers
) -> list[SplitInfo]:
    def call(rows: PagedTable, first: int, last: int, file_name: str) -> partial[int]:
        return partial(_write_file, rows.read(None, first, last), layout, prepared.spool, folder, file_name)

    tasks, infos = [], []
    for split, rows in prepared.splits.items():
        sizes = np.concatenate([_sizes(part, layout) for part in rows.parts(piece_columns(layout.audio_columns))])
        files = list(spans(sizes, file_size))
        lengths = [last - first for first, last in files] if len(files) > 1 else None
        infos.append(SplitInfo(split, num_examples=len(rows), shard_lengths=lengths))
        file_names = filenames_for_dataset_split("", name, split, file_format, lengths)
        for file_name, (first, last) in zip(file_names, files, strict=True):
            write = Deferred(call, rows, first, last, file_name)
            tasks.append(Task(write, int(sizes[first:last].sum())))
    written = iter(workers.run("Writing the cache", tasks))
    for info in infos:
        info.num_bytes = sum(islice(written, len(info.shard_lengths) if info.shard_lengths else 1))
    return infos


def _write_file(rows: pa.Table, layout: Layout, spool: Spool, folder: Folder, name: str) -> int:
    size, open_writer = 0, pq.ParquetWriter if name.endswith(".parquet") else pa.ipc.new_stream
    with folder.create(name) as file, open_writer(file, layout.schema) as writer:
        for first, last in spans(_sizes(rows, layout), _BATCH_SIZE):
            batch = rows.slice(first, last - first)
            audio = dict(spool.gather(batch.select(piece_columns(layout.audio_columns)).columns))
            table = layout.table(batch, [audio[number] for number in range(len(batch))])
            writer.write_table(table)
            size += table.nbytes
    return size


def _sizes(rows: pa.Table, layout: Layout) -> np.ndarray:
    pieces = rows.select(piece_columns(layout.audio_columns)).columns
    return np.sum([pc.struct_field(column, "size").to_numpy() for column in pieces], axis=0)
