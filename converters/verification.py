"""`verify`: checking a whole output folder against its index."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, product
from typing import Any

import pyarrow as pa

from ..loaders.core.errors import DamageError, MissingFileError, StorageError
from ..loaders.core.format import (
    CARD,
    CHECKSUM,
    FRAMES,
    OFFSET,
    RATE,
    REMEDY,
    SIZE,
    Index,
    Shard,
    ShardFolder,
    Split,
    as_array,
    hash_column,
    path_column,
    shard_spans,
)
from ..loaders.core.spans import runs
from ..loaders.core.storage import Folder, Location, open_folder
from ..loaders.core.tables import Table
from ..loaders.core.workers import Deferred, Task, Workers, start_workers
from .checks import check_ends, check_samples, first_faults, read_file
from .receipt import receipts_of

_TASK_SIZE = 64 << 20  # small enough that one shard keeps every core busy
_ROW_COST = 16 << 10  # however short it is, a row takes as long as so many bytes


def verify(
    out: Location,
    decode: bool = False,
    *,
    workers: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> Index:
    """Raise a `DamageError` that lists every fault, or return the index. `decode` also checks each length."""
    folder = open_folder(out, storage_options)
    index = Index.read(folder)
    faults: list[str] = []
    shard_tasks: list[tuple[Folder, Shard, list[Task[list[str]]]]] = []
    file_tasks: list[Task[dict[str, str]]] = []
    for sidecar in index.sidecars:
        if sidecar.name != CARD:  # people add to their card
            with _noting(faults, folder.locate(sidecar.name)):
                sidecar.check(folder)
    with start_workers(workers, progress=progress) as pool:
        for name, split in index.splits.items():
            missing = (table for table in split.tables if not folder.stat(table.name))
            with _noting(faults, folder.locate(next(missing, split.table).name)):
                table, home = _table(folder, index, name), ShardFolder.of(folder, split, storage_options)
                for shard, first, last in shard_spans(split.shards):
                    ends = (table.column("id", row, row + 1)[0].as_py() for row in (first, last - 1))
                    tasks = [Task(partial(check_ends, home, shard, *ends), 0)]
                    tasks += _tasks(partial(check_samples, home, shard, decode), table, SIZE, first, last)
                    shard_tasks.append((home.folder, shard, tasks))
                if split.loose_audio or not split.shards:
                    check = partial(_check_files, folder, split, index.audio_columns, decode, storage_options)
                    file_tasks += _tasks(check, table, FRAMES, 0, len(table))
        results = iter(pool.run("Verifying", (task for *_, tasks in shard_tasks for task in tasks)))
        for its_folder, shard, tasks in shard_tasks:
            faults += first_faults(its_folder, shard, list(chain.from_iterable(islice(results, len(tasks)))))
        faults += (fault for result in pool.run("Verifying audio files", file_tasks) for fault in result.values())
    if faults:
        with suppress(StorageError):
            receipts_of(folder).destroy()  # or a rerun of `convert` would find nothing to do
        raise DamageError("\n  ".join((f"{folder} is damaged:", *faults)))
    return index


def faulty_audio(folder: Folder, index: Index, name: str, workers: Workers) -> list[str]:
    """The loose files of a split that are not as they were written. None can be told without its table."""
    try:
        table = _table(folder, index, name)
    except DamageError, MissingFileError:
        return []
    check = partial(_check_files, folder, index.splits[name], index.audio_columns, False, None)
    return list(chain.from_iterable(workers.run("Looking for edits", _tasks(check, table, FRAMES, 0, len(table)))))


def _table(folder: Folder, index: Index, name: str) -> Table:
    split, columns = index.splits[name], ["id", FRAMES, RATE, *map(hash_column, index.audio_columns)]
    if split.shards:
        columns += [OFFSET, SIZE, CHECKSUM]
    elif not split.loose_audio:
        columns += map(path_column, index.audio_columns)
    return Table(index.table_parts(folder, name, columns))


def _tasks[T](check: Callable[[pa.Table], T], table: Table, size: str, first: int, last: int) -> Iterator[Task[T]]:
    def call(start: int, end: int) -> partial[T]:
        return partial(check, table.read(None, first + start, first + end))

    sizes = as_array(table.column(size, first, last))
    for start, end in runs(sizes + _ROW_COST, _TASK_SIZE):
        yield Task(Deferred(call, start, end), int(sizes[start:end].sum()))


def _check_files(
    folder: Folder, split: Split, columns: list[str], decode: bool, options: Mapping[str, Any] | None, rows: pa.Table
) -> dict[str, str]:
    """The fault of each that has one, by its name as loose audio."""
    faults = {}
    for row, column in product(rows.to_pylist(), columns):
        try:
            read_file(folder, split, row, column, decode, options)
        except DamageError as error:
            faults[split.loose_name(row["id"], column)] = str(error)
    return faults


@contextmanager
def _noting(faults: list[str], file: str) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        faults.append(str(error))
    except MissingFileError:
        faults.append(f"{file}: is missing. {REMEDY}")
