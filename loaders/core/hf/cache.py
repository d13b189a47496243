"""Writing prepared splits as the files of a `datasets` cache, a task for each file."""

from functools import partial
from itertools import islice

import numpy as np
from datasets import SplitInfo
from datasets.naming import filenames_for_dataset_split

from ..prepare import Prepared, spooled, spooled_columns
from ..spans import runs
from ..storage import Folder
from ..tables import Table
from ..workers import Deferred, Task, Workers
from .row_format import RowFormat

FILE_SIZE = 128 << 20


def write_cache(
    prepared: Prepared,
    row_format: RowFormat,
    folder: Folder,
    name: str,
    file_format: str,
    file_size: int,
    workers: Workers,
) -> list[SplitInfo]:
    def call(rows: Table, first: int, last: int, file_name: str) -> partial[int]:
        return partial(row_format.write, rows.read(None, first, last), prepared.spool, folder, file_name)

    tasks, infos = [], []
    for split, (rows, _) in prepared.splits.items():
        places = rows.parts(spooled_columns(len(row_format.audio_columns)))
        sizes = np.concatenate([spooled(part, "size").sum(axis=0) for part in places])
        files = list(runs(sizes, file_size))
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
