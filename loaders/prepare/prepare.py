"""A source as tables of rows, with its audio encoded in a spool."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..archives.files import File, LooseFile
from ..audio.codec import AudioFormat
from ..audio.render import Encoding, Segment
from ..errors import StorageError
from ..shards.index import FRAMES, RATE, hash_column, path_column, size_column
from ..source import Source
from ..storage.folder import Folder
from ..utterance import Note, Utterance
from .account import Account
from .backlog import Backlog
from .selection import objection, select
from .spool import Spool, piece_key
from .workbench import Workbench
from .workers import Workers

_BATCH = 8192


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
    backlog = Backlog(spool, scratch, workers.count)
    plan = _Plan(source, select(source, workbench, account), spool, backlog)
    workers.run("Encoding", backlog.take_tasks())
    splits = plan.finish(account)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(splits))
    return Prepared(splits, spool, account)


class _Plan:
    """Rows are kept in Arrow's form, a fraction of the size of Python objects."""

    def __init__(self, source: Source[Any], utterances: Iterator[Utterance], spool: Spool, backlog: Backlog) -> None:
        self._source = source
        self._spool = spool
        self._rows: list[pa.Table] = []
        self._splits: list[str] = []
        self._clips: list[list[pa.Table]] = [[] for _ in source.audio_columns()]
        done = None
        while batch := list(islice(utterances, _BATCH)):
            done = spool.keys() if done is None else done  # by now, listing the tars has filled the spool
            self._rows.append(pa.Table.from_pylist([utterance.row() for utterance in batch], source.schema()))
            self._splits += [utterance.split for utterance in batch]
            keys = np.empty((len(self._clips), len(batch)), np.uint64)
            for row, utterance in enumerate(batch):
                for column, (file, start, end, channel) in enumerate(utterance.clips):
                    segment = Segment(utterance.id, start, end, channel)
                    keys[column, row] = key = piece_key(file, segment)
                    if key not in done:
                        backlog.add(file, segment)
            for column, clips in enumerate(self._clips):
                clips.append(self._describe(keys[column], [utterance.clips[column].file for utterance in batch]))

    def _describe(self, keys: np.ndarray, files: list[File]) -> pa.Table:
        clips = pa.table({"key": keys, "name": pa.array([os.fsencode(file.path) for file in files])})
        if self._spool.encoding.audio_format:
            return clips
        paths = [file.folder.locate(file.stored_as) if isinstance(file, LooseFile) else None for file in files]
        clips = clips.append_column("path", pa.array(paths, pa.string()))
        return clips.append_column("size", pa.array([file.size for file in files]))

    def finish(self, account: Account) -> dict[str, pa.Table]:
        if not self._rows:
            return {}
        columns, rows, results = self._source.audio_columns(), pa.concat_tables(self._rows), self._results()
        is_kept = pa.array(self._judge(rows["id"], results, account))
        frames, rates = results[0]["frames"], results[0]["rate"]
        duration = pc.divide(frames.cast(pa.float64()), rates.cast(pa.float64()))
        rows = rows.set_column(rows.schema.get_field_index("duration"), "duration", duration)
        rows = rows.append_column(FRAMES, frames).append_column(RATE, rates)
        for column, result in zip(columns, results, strict=True):
            rows = rows.append_column(hash_column(column), result["hash"])
        for column, result in zip(columns, results, strict=True):
            if self._spool.encoding.audio_format:
                rows = rows.append_column(piece_column(column), result["piece"])
            else:
                rows = rows.append_column(path_column(column), result["path"])
                rows = rows.append_column(size_column(column), result["size"])
        by_id, names, tables = pc.sort_indices(rows["id"]), pa.array(self._splits), {}
        for name in self._source.known_splits() or sorted(set(self._splits)):
            if len(chosen := by_id.filter(pc.and_(is_kept, pc.equal(names, name)).take(by_id))):
                tables[name] = rows.take(chosen)
        return tables

    def _results(self) -> list[pa.Table]:
        """For each audio column, its clips beside their entries in the ledger."""
        ledger, results = self._spool.ledger(), []
        for clips in map(pa.concat_tables, self._clips):
            positions = pc.index_in(clips["key"], ledger["key"])
            if positions.null_count:
                raise StorageError(
                    f"{self._spool.folder}: lacks audio from {self._source}. Check that the input does not change "
                    "while it is read and that every worker sees this folder at this path, then run again."
                )
            entries = ledger.drop_columns("key").take(positions)
            results.append(pa.table([*clips.columns, *entries.columns], clips.column_names + entries.column_names))
        return results

    def _judge(self, ids: pa.ChunkedArray, results: list[pa.Table], account: Account) -> list[bool]:
        is_kept = []
        files = zip(*(map(os.fsdecode, _values(result["name"])) for result in results), strict=True)
        outcomes = zip(*map(_outcomes, results), strict=True)
        rows = zip(_values(ids), self._splits, files, outcomes, _values(results[0]["note"]), strict=True)
        for utterance_id, split, its_files, outcome, note in rows:
            if omission := objection(utterance_id, split, its_files, outcome, self._source.options):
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
