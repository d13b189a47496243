"""Checking an output folder against its index."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice, product
from typing import Any

import pyarrow as pa

from ..loaders.core.audio import codec, flac, sample_hash
from ..loaders.core.errors import DamageError, MissingFileError, StorageError
from ..loaders.core.format import (
    CARD,
    CHECKSUM,
    FRAMES,
    OFFSET,
    RATE,
    REMEDY,
    SIZE,
    TRAILER,
    Index,
    Shard,
    Split,
    checksum,
    hash_column,
    parse_sample,
    path_column,
    read_samples,
    refetched,
    shard_spans,
)
from ..loaders.core.storage import PROTOCOLS, Folder, Location, open_folder
from ..loaders.core.tables import spans
from ..loaders.core.tables.paged import PagedTable
from ..loaders.core.workers import Deferred, Task, Workers, start_workers
from .output.receipt import receipts_of

_FAULTS_SHOWN = 10  # for each file
_PART_SIZE = 64 << 20
_PAGE_SIZE = 128 << 10  # a task has few rows, and whole pages are read for it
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
    faults = []
    loose_tasks: list[Task[list[str]]] = []
    tasks: dict[Shard, list[Task[list[str]]]] = {}
    for sidecar in index.sidecars:
        try:
            if sidecar.name != CARD:  # people add to their card
                sidecar.check(folder)
        except (DamageError, MissingFileError) as error:
            faults.append(_fault(folder, sidecar.name, error))
    for name, split in index.splits.items():
        try:
            table = PagedTable(index.table_parts(folder, name, _columns(index, split)), _PAGE_SIZE)
        except (DamageError, MissingFileError) as error:
            faults.append(_fault(folder, split.table.name, error))
            continue
        for shard, first, last in shard_spans(split.shards):
            tasks[shard] = list(_shard_tasks(folder, shard, table, first, last, decode))
        if split.loose_audio or not split.shards:
            check = partial(_check_files, folder, split, index.audio_columns, decode, storage_options)
            loose_tasks += _tasks(check, table, FRAMES, 0, len(table))
    with start_workers(workers, progress=progress) as pool:
        results = iter(pool.run("Verifying", [*chain.from_iterable(tasks.values()), *loose_tasks]))
    for shard, its_tasks in tasks.items():
        faults += _first_faults(folder, shard, islice(results, len(its_tasks)))
    faults += chain.from_iterable(results)
    if faults:
        with suppress(StorageError):
            receipts_of(folder).destroy()  # or a rerun of `convert` would find nothing to do
        raise DamageError("\n  ".join((f"{folder} is damaged:", *faults)))
    return index


def check_shard(
    folder: Folder, shard: Shard, table: PagedTable, first: int, last: int, decode: bool = False
) -> list[str]:
    """What is wrong with it. Its rows in the split's table go from `first` up to `last`."""
    return _first_faults(
        folder, shard, (task.call() for task in _shard_tasks(folder, shard, table, first, last, decode))
    )


def altered_audio(folder: Folder, index: Index, name: str, workers: Workers) -> list[str]:
    """The loose files of a split that are there, but not as written. None can be told without its table."""
    split = index.splits[name]
    try:
        table = PagedTable(index.table_parts(folder, name, _columns(index, split)), _PAGE_SIZE)
    except DamageError, MissingFileError:
        return []
    tasks = _tasks(partial(_altered_files, folder, split, index.audio_columns), table, FRAMES, 0, len(table))
    return list(chain.from_iterable(workers.run("Looking for edits", tasks)))


def read_loose(folder: Folder, name: str, row: Mapping[str, Any], column: str, decode: bool = False) -> bytes:
    """Raises a `DamageError` with the cause unless the file has the audio that a row of the index describes."""
    return folder.refetching(lambda: _checked(folder.read(name), row, column, decode))


def _checked(audio: bytes, row: Mapping[str, Any], column: str, decode: bool) -> bytes:
    _check_length(audio, row[FRAMES], decode)
    if audio.startswith(flac.MAGIC):
        flac.check(audio, flac.stream_info(audio))
    if (codec.measure(audio)[1], sample_hash(audio, None)) != (row[RATE], row[hash_column(column)]):
        raise DamageError("its audio does not match the index")
    return audio


def _columns(index: Index, split: Split) -> list[str]:
    columns, is_in_place = ["id", FRAMES], not (split.shards or split.loose_audio)
    if split.shards:
        columns += [OFFSET, SIZE, CHECKSUM]
    if split.loose_audio or is_in_place:
        columns += [RATE, *map(hash_column, index.audio_columns)]
    if is_in_place:
        columns += map(path_column, index.audio_columns)
    return columns


def _tasks(
    check: Callable[[pa.Table], list[str]], table: PagedTable, size_column: str, first: int, last: int
) -> Iterator[Task[list[str]]]:
    """Small enough that one shard keeps every core busy."""

    def call(start: int, end: int) -> partial[list[str]]:
        return partial(check, table.read(None, first + start, first + end))

    sizes = table.column(size_column, first, last).to_numpy()
    for start, end in spans(sizes + _ROW_COST, _PART_SIZE):
        yield Task(Deferred(call, start, end), int(sizes[start:end].sum()))


def _shard_tasks(
    folder: Folder, shard: Shard, table: PagedTable, first: int, last: int, decode: bool
) -> Iterator[Task[list[str]]]:
    ends = (table.column("id", row, row + 1)[0].as_py() for row in (first, last - 1))
    yield Task(partial(_check_ends, folder, shard, *ends), 0)
    yield from _tasks(partial(_check_samples, folder, shard, decode), table, SIZE, first, last)


def _first_faults(folder: Folder, shard: Shard, results: Iterable[list[str]]) -> list[str]:
    faults = list(chain.from_iterable(results))
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"{folder.locate(shard.name)}: and {len(faults) - _FAULTS_SHOWN} more utterances."]
    return faults


def _check_ends(folder: Folder, shard: Shard, first_id: str, last_id: str) -> list[str]:
    trailer = shard.size - len(TRAILER), len(TRAILER), checksum(TRAILER)
    if not (entry := folder.stat(shard.name)):
        cause = f"is missing, with its {shard.utterances} utterances from {first_id} on"
    elif entry.size != shard.size:
        cause = f"has {entry.size} bytes, and should have {shard.size}"
    elif refetched(folder, shard.name, *trailer, folder.read(shard.name, *trailer[:2])) != TRAILER:
        cause = f"the end of the tar, after utterance {last_id}, is damaged"
    else:
        return []
    return [f"{folder.locate(shard.name)}: {cause}. {REMEDY}"]


def _check_samples(folder: Folder, shard: Shard, decode: bool, rows: pa.Table) -> list[str]:
    if not folder.stat(shard.name):  # `_check_ends` says so
        return []
    faults, frames = [], rows[FRAMES].to_pylist()
    for number, data in enumerate(read_samples(folder, shard, rows)):
        if isinstance(data, DamageError):
            faults.append(str(data))
        elif decode:
            try:
                for audio in parse_sample(data).audio:
                    _check_length(audio, frames[number], decode)
            except DamageError as error:
                faults.append(f"{folder.locate(shard.name)}: utterance {rows['id'][number]}: {error}. {REMEDY}")
    return faults


def _check_files(
    folder: Folder, split: Split, columns: list[str], decode: bool, options: Mapping[str, Any] | None, rows: pa.Table
) -> list[str]:
    """The split's loose audio, or else the source files that its manifests read in place."""
    faults, open_sources = [], cache(partial(_source_folder, folder, options))
    for row, column in product(rows.to_pylist(), columns):
        if split.loose_audio:
            home, name, remedy = folder, split.loose_name(row["id"], column), REMEDY
        else:
            parent, _, name = row[path_column(column)].rpartition("/")
            home, remedy = open_sources(parent), "The manifests read it in place. Put it back, or convert anew."
        try:
            read_loose(home, name, row, column, decode)
        except DamageError as error:
            faults.append(f"{home.locate(name)}: {error}. {remedy}")
        except MissingFileError:
            faults.append(f"{home.locate(name)}: is missing. {remedy}")
    return faults


def _altered_files(folder: Folder, split: Split, columns: list[str], rows: pa.Table) -> list[str]:
    names = []
    for row, column in product(rows.to_pylist(), columns):
        try:
            read_loose(folder, name := split.loose_name(row["id"], column), row, column)
        except DamageError:
            names.append(name)
        except MissingFileError:
            pass
    return names


def _source_folder(out: Folder, options: Mapping[str, Any] | None, url: str) -> Folder:
    """An index may come from anybody, so OUT's credentials go only to its own bucket or host."""
    if "::" in url or ("://" in url and url.partition("://")[0] not in PROTOCOLS):
        raise DamageError(f"{out}: its index names audio in {url}, which is not a path or a plain URL. Do not use it.")
    return open_folder(url or "/", options if out.is_local or url.split("/")[:3] == str(out).split("/")[:3] else None)


def _fault(folder: Folder, name: str, error: Exception) -> str:
    return f"{folder.locate(name)}: is missing. {REMEDY}" if isinstance(error, MissingFileError) else str(error)


def _check_length(audio: bytes | memoryview, expected: int, decode: bool) -> None:
    frames = len(codec.decode(audio)[0]) if decode else codec.measure(audio)[0]
    if frames != expected:
        raise DamageError(f"it has {frames} samples, and should have {expected}")
