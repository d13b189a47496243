"""Checking an output folder against its index."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from ..audio import codec, flac
from ..audio.render import sample_hash
from ..errors import DamageError, MissingFileError
from ..prepare.workers import Task, start_workers
from ..storage.folder import Folder, Location, open_folder
from .index import CARD, CHECKSUM, FRAMES, OFFSET, RATE, SIZE, Index, Shard, hash_column
from .read import read_samples, shard_rows
from .sample import TRAILER, parse_sample

_FAULTS_SHOWN = 10  # for each file
_LOOSE_FILES_PER_TASK = 512


class _Loose(NamedTuple):
    name: str
    frames: int
    rate: int
    hash: int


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
    faults, tasks = [], []
    for sidecar in index.sidecars:
        try:
            if sidecar.name != CARD:  # people add to their card
                sidecar.read(folder)
        except (DamageError, MissingFileError) as error:
            faults.append(str(error))
    for name, split in index.splits.items():
        try:
            table = index.read_table(folder, name)
        except (DamageError, MissingFileError) as error:
            faults.append(str(error))
            continue
        for shard, rows in shard_rows(split.shards, table):
            # `take` copies: a slice would drag its whole table along to the worker.
            rows = rows.select(["id", OFFSET, SIZE, CHECKSUM, FRAMES]).take(pa.array(range(len(rows))))
            tasks.append(Task(partial(check_shard, folder, shard, rows, decode), shard.size))
        if split.loose_audio:
            files = [
                _Loose(split.loose_name(key, column), *facts)
                for column in index.audio_columns
                for key, *facts in zip(
                    *table.select(["id", FRAMES, RATE, hash_column(column)]).to_pydict().values(), strict=True
                )
            ]
            for first in range(0, len(files), _LOOSE_FILES_PER_TASK):
                part = files[first : first + _LOOSE_FILES_PER_TASK]
                tasks.append(Task(partial(_check_loose, folder, part, decode), sum(file.frames for file in part)))
    with start_workers(workers, progress=progress) as pool:
        faults += [fault for found in pool.run("Verifying", tasks) for fault in found]
    if faults:
        raise DamageError("\n  ".join((f"{folder} is damaged:", *faults)))
    return index


def check_shard(folder: Folder, shard: Shard, rows: pa.Table, decode: bool = False) -> list[str]:
    """What is wrong with it. `rows` is its part of the split's table."""
    where, remedy = folder.locate(shard.name), "Copy or convert this shard again."
    if not (entry := folder.stat(shard.name)):
        return [f"{where}: is missing, with its {len(rows)} utterances from {rows['id'][0]} on. {remedy}"]
    faults = []
    if entry.size != shard.size:
        faults.append(f"{where}: has {entry.size} bytes, and should have {shard.size}. {remedy}")
    elif folder.read(shard.name, shard.size - len(TRAILER), len(TRAILER)) != TRAILER:
        faults.append(f"{where}: the end of the tar, after utterance {rows['id'][-1]}, is damaged. {remedy}")
    for number, data in enumerate(read_samples(folder, shard, rows)):
        if isinstance(data, DamageError):
            faults.append(str(data))
        elif decode:
            for audio in parse_sample(data).audio:
                if cause := _length_fault(audio, rows[FRAMES][number].as_py(), decode):
                    faults.append(f"{where}: utterance {rows['id'][number]}: {cause}. Convert it again.")
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"{where}: and {len(faults) - _FAULTS_SHOWN} more utterances."]
    return faults


def _check_loose(folder: Folder, files: list[_Loose], decode: bool) -> list[str]:
    faults = []
    for file in files:
        try:
            audio = folder.read(file.name)
            if cause := _length_fault(audio, file.frames, decode) or _content_fault(audio, file):
                faults.append(f"{folder.locate(file.name)}: {cause}. Convert it again.")
        except MissingFileError as error:
            faults.append(str(error))
    return faults


def _content_fault(audio: bytes, file: _Loose) -> str | None:
    try:
        if audio.startswith(flac.MAGIC):
            flac.check(audio, flac.stream_info(audio))
        is_same = (codec.measure(audio)[1], sample_hash(audio, None)) == (file.rate, file.hash)
    except DamageError as error:
        return str(error)
    return None if is_same else "its audio does not match the index"


def _length_fault(audio: bytes | memoryview, expected: int, decode: bool) -> str | None:
    try:
        frames = len(codec.decode(audio)[0]) if decode else codec.measure(audio)[0]
    except DamageError as error:
        return str(error)
    return None if frames == expected else f"it has {frames} samples, and should have {expected}"
