"""The rows of a source's utterances, while their audio is being encoded and once it has been."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..archives import File, LooseFile
from ..corpus import Note, Source, Utterance
from ..errors import StorageError
from ..format import FRAMES, RATE, hash_column, path_column, size_column
from ..tables.paged import PagedTable
from ..tables.sort import Sorter
from ..tables.squeezed import SqueezedList
from .account import Account
from .ledger import Ledger
from .selection import objection
from .spool import Spool, piece_column


class _Batch(NamedTuple):
    rows: pa.Table
    splits: list[str]
    # For each audio column:
    keys: list[np.ndarray]
    files: list[list[str]]
    in_place: dict[str, pa.Array]


class Roster:
    def __init__(self, source: Source[Any], spool: Spool) -> None:
        self._source = source
        self._spool = spool
        self._batches = SqueezedList[_Batch](1)

    def add(self, utterances: list[Utterance], keys: list[np.ndarray]) -> None:
        """`keys` has, for each audio column, the pieces that these utterances will have in the spool."""
        rows = pa.Table.from_pylist([utterance.row() for utterance in utterances], self._source.schema())
        files = [[utterance.clips[column].file for utterance in utterances] for column in range(len(keys))]
        paths = [[file.path for file in its_files] for its_files in files]
        splits = [utterance.split for utterance in utterances]
        in_place = {} if self._spool.encoding.audio_format else self._in_place(files)
        self._batches.append(_Batch(rows, splits, keys, paths, in_place))

    def tables(self, account: Account) -> dict[str, PagedTable]:
        """Of the utterances that are kept, by split and sorted by id."""
        sorters: dict[str, Sorter] = defaultdict(lambda: Sorter("id"))
        for split, rows in self._kept_rows(account):
            sorters[split].add(rows)
        order = [split for split in self._source.known_splits() or sorted(sorters) if split in sorters]
        return {split: PagedTable(sorters.pop(split).parts()) for split in order}

    def _in_place(self, files: list[list[File]]) -> dict[str, pa.Array]:
        """Where nothing is encoded, the columns that lead to the source files."""
        columns = {}
        for column, its_files in zip(self._source.audio_columns(), files, strict=True):
            paths = [each.folder.locate(each.stored_as) if isinstance(each, LooseFile) else None for each in its_files]
            columns[path_column(column)] = pa.array(paths, pa.string())
            columns[size_column(column)] = pa.array([file.size for file in its_files])
        return columns

    def _kept_rows(self, account: Account) -> Iterator[tuple[str, pa.Table]]:
        ledger = self._spool.ledger()
        for (batch,) in self._batches.batches():
            entries = [self._entries(ledger, keys) for keys in batch.keys]
            rows, kept = self._complete(batch, entries), defaultdict(list)
            for number in self._kept_numbers(batch, entries, account):
                kept[batch.splits[number]].append(number)
            yield from ((split, rows.take(numbers)) for split, numbers in kept.items())

    def _entries(self, ledger: Ledger, keys: np.ndarray) -> pa.Table:
        if not ledger.has(keys).all():
            raise StorageError(
                f"{self._spool.folder}: lacks audio from {self._source}. Check that the input does not change "
                "while it is read and that every worker sees this folder at this path, then run again."
            )
        return ledger.entries(keys)

    def _complete(self, batch: _Batch, entries: list[pa.Table]) -> pa.Table:
        frames, rates = entries[0]["frames"], entries[0]["rate"]
        columns = dict(zip(batch.rows.column_names, batch.rows.columns, strict=True))
        columns |= {"duration": pa.array(frames.to_numpy() / rates.to_numpy()), FRAMES: frames, RATE: rates}
        by_column = dict(zip(self._source.audio_columns(), entries, strict=True))
        columns |= {hash_column(column): each["hash"] for column, each in by_column.items()}
        pieces = {piece_column(column): each["piece"] for column, each in by_column.items()}
        return pa.table(columns | (batch.in_place or pieces))

    def _kept_numbers(self, batch: _Batch, entries: list[pa.Table], account: Account) -> Iterator[int]:
        files, outcomes = zip(*batch.files, strict=True), zip(*map(_outcomes, entries), strict=True)
        rows = zip(
            batch.rows["id"].to_pylist(), batch.splits, files, outcomes, entries[0]["note"].to_pylist(), strict=True
        )
        for number, (utterance_id, split, its_files, its_outcomes, note) in enumerate(rows):
            if omission := objection(utterance_id, split, its_files, its_outcomes, self._source.options):
                account.record(omission)
                continue
            if note:
                account.record(Note(note, utterance_id))
            yield number


def _outcomes(entries: pa.Table) -> Iterator[Any]:
    lengths = zip(*(entries[name].to_pylist() for name in ("frames", "rate", "source_seconds")), strict=True)
    return (cause or length for cause, length in zip(entries["damage"].to_pylist(), lengths, strict=True))
