"""A source as tables of rows, with its audio encoded in a spool."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..archives.files import File, LooseFile
from ..audio.codec import AudioFormat
from ..audio.render import Encoding, Segment
from ..errors import DataError
from ..shards.index import FRAMES, RATE, hash_column, path_column, size_column
from ..source import Source
from ..storage.folder import Folder
from ..utterance import Note, Utterance
from .account import Account
from .jobs import Job, by_archive
from .selection import objection, select
from .spool import REEL_SIZE, Spool, piece_key
from .tasks import TarTask, encode
from .workbench import Workbench
from .workers import Task, Workers, usable_cores

_BATCH = 8192
_TASKS_PER_WORKER = 16
_MOST_JOBS_PER_TASK = 2048


def piece_column(audio_column: str) -> str:
    """Holds where that audio lies in the spool; see `Spool.gather`."""
    return f"_{audio_column}_piece"


@dataclass(frozen=True)
class Prepared:
    """Each table is sorted by id. After the source's columns come FRAMES, RATE, the hash and the piece columns."""

    splits: dict[str, pa.Table]
    spool: Spool
    account: Account


def prepare(
    source: Source[Any],
    scratch: Folder,
    workers: Workers,
    audio_format: AudioFormat | None = "flac",
    seed: int = 0,
    skip_damaged: bool = False,
) -> Prepared:
    """Called again with the same arguments, it does only the work that is missing from `scratch`.

    With no `audio_format`, nothing is encoded, and the tables give the source files' paths and sizes instead of pieces.
    """
    spool = Spool(scratch / "spool", Encoding(source.options.sampling_rate, audio_format), seed)
    account = Account()
    # With a limit, most audio is not wanted, and which is cannot be known before all has been listed.
    workbench = Workbench(scratch, workers, None if source.options.limit else spool)
    plan = _Plan(source, select(source, workbench, account), spool)
    workers.run("Encoding", _encoding_tasks(plan.take_jobs(), spool, scratch, workers.count))
    splits = plan.finish(spool, account)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(splits))
    return Prepared(splits, spool, account)


class _Plan:
    """Rows are kept in Arrow's form, a fraction of the size of Python objects."""

    def __init__(self, source: Source[Any], utterances: Iterator[Utterance], spool: Spool) -> None:
        self._source = source
        self._batches: list[pa.Table] = []
        self._splits: list[str] = []
        self._files: list[File] = []  # these two have an entry for each audio column of each row
        self._keys: list[np.ndarray] = []
        self._jobs: dict[File, Job] = {}
        done = None
        while batch := list(islice(utterances, _BATCH)):
            done = spool.keys() if done is None else done  # by now, listing the tars has filled the spool
            self._add(batch, done)

    def _add(self, batch: list[Utterance], done: set[int]) -> None:
        keys = []
        for utterance in batch:
            self._splits.append(utterance.split)
            for file, start, end, channel in utterance.clips:
                segment = Segment(utterance.id, start, end, channel)
                self._files.append(file)
                keys.append(piece_key(file, segment))
                if keys[-1] not in done:
                    self._jobs.setdefault(file, Job(file, [])).segments.append(segment)
        self._keys.append(np.array(keys, np.uint64))
        self._batches.append(pa.Table.from_pylist([utterance.row() for utterance in batch], self._source.schema()))

    def take_jobs(self) -> Iterable[Job]:
        jobs, self._jobs = self._jobs, {}
        return jobs.values()

    def finish(self, spool: Spool, account: Account) -> dict[str, pa.Table]:
        if not self._batches:
            return {}
        columns, ledger = self._source.audio_columns(), spool.ledger()
        positions = pc.index_in(np.concatenate(self._keys), ledger["key"].combine_chunks())
        if positions.null_count:
            raise DataError(f"{self._source}: changed while it was being read. Run again.")
        results = [ledger.take(positions[number :: len(columns)]) for number in range(len(columns))]
        rows = pa.concat_tables(self._batches)
        is_kept = pa.array(self._judge(rows["id"], results, account))
        frames, rates = results[0]["frames"], results[0]["rate"]
        duration = pc.divide(frames.cast(pa.float64()), rates.cast(pa.float64()))
        rows = rows.set_column(rows.schema.get_field_index("duration"), "duration", duration)
        rows = rows.append_column(FRAMES, frames).append_column(RATE, rates)
        for column, result in zip(columns, results, strict=True):
            rows = rows.append_column(hash_column(column), result["hash"])
        for number, (column, result) in enumerate(zip(columns, results, strict=True)):
            if spool.encoding.audio_format:
                rows = rows.append_column(piece_column(column), result["piece"])
            else:
                files = self._files[number :: len(columns)]
                paths = [file.folder.locate(file.stored_as) if isinstance(file, LooseFile) else None for file in files]
                rows = rows.append_column(path_column(column), pa.array(paths, pa.string()))
                rows = rows.append_column(size_column(column), pa.array(file.size for file in files))
        names = pa.array(self._splits)
        order = self._source.known_splits() or sorted(set(self._splits))
        tables = {name: rows.filter(pc.and_(is_kept, pc.equal(names, name))).sort_by("id") for name in order}
        return {name: table for name, table in tables.items() if len(table)}

    def _judge(self, ids: pa.ChunkedArray, results: list[pa.Table], account: Account) -> list[bool]:
        width, is_kept = len(results), []
        outcomes = zip(*map(_outcomes, results), strict=True)
        rows = zip(_values(ids), self._splits, outcomes, _values(results[0]["note"]), strict=True)
        for number, (utterance_id, split, outcome, note) in enumerate(rows):
            files = self._files[number * width : (number + 1) * width]
            if omission := objection(utterance_id, split, files, outcome, self._source.options):
                account.record(omission)
            elif note:
                account.record(Note(note, utterance_id))
            is_kept.append(not omission)
        return is_kept


def _outcomes(results: pa.Table) -> Iterator[Any]:
    lengths = zip(*(_values(results[name]) for name in ("frames", "rate", "source_seconds")), strict=True)
    return (cause or length for cause, length in zip(_values(results["damage"]), lengths, strict=True))


def _values(column: pa.ChunkedArray) -> Iterator[Any]:
    for start in range(0, len(column), _BATCH):
        yield from column.slice(start, _BATCH).to_pylist()


def _encoding_tasks(jobs: Iterable[Job], spool: Spool, scratch: Folder, workers: int | None) -> list[Task[None]]:
    free, sealed = by_archive(jobs)
    tasks: list[Task[None]] = []
    for archive, its_jobs in sealed.items():
        task = TarTask(archive, scratch, spool, workers)
        tasks.append(Task(partial(task.encode, its_jobs), archive.size, task.fraction_done))
    share = sum(job.file.size for job in free) // (_TASKS_PER_WORKER * (workers or usable_cores()))
    task_size, first, size = min(REEL_SIZE, max(1 << 20, share)), 0, 0
    for last, job in enumerate(free, 1):
        size += job.file.size
        if size >= task_size or last - first == _MOST_JOBS_PER_TASK or last == len(free):
            tasks.append(Task(partial(encode, free[first:last], spool), size))
            first, size = last, 0
    return tasks
