"""Checking an output folder against its index."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, product
from typing import Any

import numpy as np
import pyarrow as pa

from ..audio import codec, flac
from ..audio.render import sample_hash
from ..errors import DamageError, MissingFileError
from ..prepare.tables import detached, spans
from ..prepare.workers import Task, start_workers
from ..storage.folder import Folder, Location, open_folder
from .index import CARD, CHECKSUM, FRAMES, OFFSET, RATE, SIZE, Index, Shard, Split, hash_column
from .read import read_samples, shard_rows
from .sample import TRAILER, parse_sample

_FAULTS_SHOWN = 10  # for each file
_PART_SIZE = 64 << 20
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
    faults, loose_tasks = [], []
    tasks: dict[Shard, list[Task[list[str]]]] = {}
    for sidecar in index.sidecars:
        try:
            if sidecar.name != CARD:  # people add to their card
                sidecar.read(folder)
        except (DamageError, MissingFileError) as error:
            faults.append(str(error))
    for name, split in index.splits.items():
        try:
            table = index.read_table(folder, name, _columns(index, split))
        except (DamageError, MissingFileError) as error:
            faults.append(str(error))
            continue
        for shard, rows in shard_rows(split.shards, table):
            tasks[shard] = list(_shard_tasks(folder, shard, rows, decode))
        if split.loose_audio:
            for part in _parts(table, table[FRAMES].to_numpy()):
                check = partial(_check_files, folder, split, index.audio_columns, part, decode)
                loose_tasks.append(Task(check, int(part[FRAMES].to_numpy().sum())))
    with start_workers(workers, progress=progress) as pool:
        results = iter(pool.run("Verifying", [*chain.from_iterable(tasks.values()), *loose_tasks]))
    for shard, its_tasks in tasks.items():
        faults += _first_faults(folder, shard, islice(results, len(its_tasks)))
    faults += chain.from_iterable(results)
    if faults:
        raise DamageError("\n  ".join((f"{folder} is damaged:", *faults)))
    return index


def check_shard(folder: Folder, shard: Shard, rows: pa.Table, decode: bool = False) -> list[str]:
    """What is wrong with it. `rows` is its part of the split's table."""
    return _first_faults(folder, shard, (task.call() for task in _shard_tasks(folder, shard, rows, decode)))


def check_loose(audio: bytes, row: Mapping[str, Any], column: str, decode: bool = False) -> None:
    """Raise a `DamageError` with the cause unless this is the audio that a row of the index describes."""
    _check_length(audio, row[FRAMES], decode)
    if audio.startswith(flac.MAGIC):
        flac.check(audio, flac.stream_info(audio))
    if (codec.measure(audio)[1], sample_hash(audio, None)) != (row[RATE], row[hash_column(column)]):
        raise DamageError("its audio does not match the index")


def _columns(index: Index, split: Split) -> list[str]:
    loose = [RATE, *map(hash_column, index.audio_columns)] if split.loose_audio else []
    return ["id", FRAMES, *([OFFSET, SIZE, CHECKSUM] if split.shards else []), *loose]


def _parts(rows: pa.Table, sizes: np.ndarray) -> Iterator[pa.Table]:
    """Small enough that one shard keeps every core busy."""
    return (detached(rows[first:last]) for first, last in spans(sizes + _ROW_COST, _PART_SIZE))


def _shard_tasks(folder: Folder, shard: Shard, rows: pa.Table, decode: bool) -> Iterator[Task[list[str]]]:
    yield Task(partial(_check_ends, folder, shard, rows["id"][0].as_py(), rows["id"][-1].as_py()), 0)
    for part in _parts(rows, rows[SIZE].to_numpy()):
        yield Task(partial(_check_samples, folder, shard, part, decode), int(part[SIZE].to_numpy().sum()))


def _first_faults(folder: Folder, shard: Shard, results: Iterable[list[str]]) -> list[str]:
    faults = list(chain.from_iterable(results))
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"{folder.locate(shard.name)}: and {len(faults) - _FAULTS_SHOWN} more utterances."]
    return faults


def _check_ends(folder: Folder, shard: Shard, first_id: str, last_id: str) -> list[str]:
    if not (entry := folder.stat(shard.name)):
        cause = f"is missing, with its {shard.utterances} utterances from {first_id} on"
    elif entry.size != shard.size:
        cause = f"has {entry.size} bytes, and should have {shard.size}"
    elif folder.read(shard.name, shard.size - len(TRAILER), len(TRAILER)) != TRAILER:
        cause = f"the end of the tar, after utterance {last_id}, is damaged"
    else:
        return []
    return [f"{folder.locate(shard.name)}: {cause}. Copy or convert this shard again."]


def _check_samples(folder: Folder, shard: Shard, rows: pa.Table, decode: bool) -> list[str]:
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
                faults.append(
                    f"{folder.locate(shard.name)}: utterance {rows['id'][number]}: {error}. Convert it again."
                )
    return faults


def _check_files(folder: Folder, split: Split, columns: list[str], rows: pa.Table, decode: bool) -> list[str]:
    faults = []
    for row, column in product(rows.to_pylist(), columns):
        name = split.loose_name(row["id"], column)
        try:
            check_loose(folder.read(name), row, column, decode)
        except DamageError as error:
            faults.append(f"{folder.locate(name)}: {error}. Convert it again.")
        except MissingFileError as error:
            faults.append(str(error))
    return faults


def _check_length(audio: bytes | memoryview, expected: int, decode: bool) -> None:
    frames = len(codec.decode(audio)[0]) if decode else codec.measure(audio)[0]
    if frames != expected:
        raise DamageError(f"it has {frames} samples, and should have {expected}")
