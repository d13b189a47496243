"""An utterance's row: while its audio is being encoded, and once it has been."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..archives import File, LooseFile
from ..audio import KEEP, Encoding, Remark
from ..corpus import Source, Utterance
from ..errors import DataError, StorageError
from ..format import FRAMES, GAIN, NUM_CHANNELS, RATE, hash_column, path_column, size_column
from ..tables import Table
from .account import Account
from .admission import Outcome, admit, are_plain
from .spool import Spool, spooled_columns

_CHANNELS, _REMARKS = "_channels", "_remarks"


class PreparedSplit(NamedTuple):
    """Its rows are sorted by id. After the dataset's columns come FRAMES, RATE, the hashes and `spooled_columns`.

    Where the spool has no audio format, nothing is encoded, and the last are the source files' paths and sizes instead.
    """

    rows: Table
    codec: str

    def stored_columns(self) -> list[str]:
        return [
            name
            for name in self.rows.schema.names
            if not (name in (_CHANNELS, _REMARKS) or name.startswith("_spooled_"))
        ]

    def channels(self) -> list[int]:
        return [count for (count,) in self.rows.select(f"SELECT DISTINCT {_CHANNELS} FROM rows ORDER BY 1").values()]

    def remarks(self) -> dict[str, int]:
        """Counted as the index stores them."""
        found = list(self.rows.select(f"SELECT {_REMARKS}, count(*) FROM rows GROUP BY 1").values())
        counts = {str(each.name).lower(): sum(count for flags, count in found if flags & each) for each in Remark}
        return {name: count for name, count in counts.items() if count}


def stored_schema(source: Source[Any], encoding: Encoding) -> pa.Schema:
    """The source's columns, and those that tell what this encoding does."""
    schema = source.schema()
    for field, is_wanted in (
        (NUM_CHANNELS, KEEP in (encoding.channels, encoding.audio_format)),
        (GAIN, encoding.normalize),
    ):
        if is_wanted and field not in schema:
            if field.name in schema.names:
                raise DataError(f"{source}: has a column {field.name}, which these options would write. Rename it.")
            schema = schema.append(field)
    return schema


class Rows:
    def __init__(self, source: Source[Any], spool: Spool) -> None:
        self._source, self._spool, self._table = source, spool, Table()

    def add(self, batch: Sequence[Utterance], all_files: Sequence[File], keys: np.ndarray) -> None:
        """`all_files` and `keys` are those of each utterance's clips in turn."""
        rows = pa.Table.from_pylist([utterance.row() for utterance in batch], self._source.schema())
        more: dict[str, Any] = {"_split": [utterance.split for utterance in batch]}
        for number, column in enumerate(names := self._source.audio_columns()):
            files = all_files[number :: len(names)]
            more[f"_key_{number}"] = keys[number :: len(names)]
            more[f"_file_{number}"] = [file.path.encode(errors="replace").decode() for file in files]
            if not self._spool.encoding.audio_format:
                paths = [file.folder.locate(file.stored_as) if isinstance(file, LooseFile) else "" for file in files]
                more |= {path_column(column): paths, size_column(column): [file.size for file in files]}
        self._table.append(pa.table([*rows.columns, *more.values()], [*rows.column_names, *more]))

    def outcomes(self) -> Iterator[tuple[Outcome, ...]]:
        """Those of each row's clips, in the order in which the rows came."""
        for part in self._joined("_split, rows.rowid AS _row", "_row"):
            yield from _outcomes(part)

    def admitted(
        self, account: Account, keep: Callable[[pa.Table, str], pa.Table]
    ) -> tuple[dict[str, Table], dict[str, set[str]]]:
        """By split: the rows that are kept, and the codecs of their audio."""
        splits, codecs = defaultdict[str, Table](Table), defaultdict[str, set[str]](set)
        for part in self._joined("rows.*", "_split, id"):
            is_kept = are_plain(_numbered(part, "_outcome_"), self._source.options)
            rest = part.filter(~is_kept)
            files = zip(*(column.to_pylist() for column in _numbered(rest, "_file_")), strict=True)
            utterances = zip(rest["id"].to_pylist(), rest["_split"].to_pylist(), files, _outcomes(rest), strict=True)
            is_kept[~is_kept] = [admit(*utterance, self._source.options, account) for utterance in utterances]
            whole = part.filter(is_kept)
            for split in whole["_split"].unique().to_pylist():
                rows = whole.filter(pc.equal(whole["_split"], split))
                if kept := keep(self._complete(rows), split):
                    splits[split].append(kept)
                    for column in _numbered(rows, "_outcome_"):
                        codecs[split].update(pc.struct_field(column, "codec").unique().to_pylist())
        return splits, codecs

    def _joined(self, columns: str, order: str) -> Iterator[pa.Table]:
        if not self._table:
            return iter(())
        numbers = range(len(self._source.audio_columns()))
        found = ", ".join(f"c{n}._place AS _spooled_{n}, c{n}._outcome AS _outcome_{n}" for n in numbers)
        joins = " ".join(f"JOIN clips c{n} ON c{n}.key = rows._key_{n}" for n in numbers)
        query = f"SELECT {columns}, {found} FROM rows {joins}"
        if len(joined := self._table.select(query, clips=self._spool.clips())) < len(self._table):
            raise StorageError(
                f"{self._spool.folder}: lacks audio from {self._source}. Check that the input does not change "
                "while it is read and that every worker sees this folder at this path, then run again."
            )
        return joined.sorted(order).parts()

    def _complete(self, rows: pa.Table) -> pa.Table:
        names, schema = self._source.audio_columns(), stored_schema(self._source, self._spool.encoding)
        outcome = Outcome(*rows["_outcome_0"].flatten())
        columns = {f.name: rows[f.name] if f.name in rows.column_names else pa.nulls(len(rows), f.type) for f in schema}
        columns |= {"duration": np.divide(outcome.frames, outcome.rate), FRAMES: outcome.frames, RATE: outcome.rate}
        if NUM_CHANNELS in schema:
            columns[NUM_CHANNELS.name] = outcome.channels
        if GAIN in schema:  # shards of shards tell the gain since the original
            columns[GAIN.name] = pc.add(outcome.gain, columns[GAIN.name].fill_null(0))
        columns |= {hash_column(name): pc.struct_field(rows[f"_outcome_{n}"], "hash") for n, name in enumerate(names)}
        remarks = (pc.struct_field(column, "remarks") for column in _numbered(rows, "_outcome_"))
        columns |= {_CHANNELS: outcome.channels, _REMARKS: reduce(pc.bit_wise_or, remarks)}
        in_place = [column(name) for name in names for column in (path_column, size_column)]
        places = spooled_columns(len(names)) if self._spool.encoding.audio_format else in_place
        return pa.table(columns | {name: rows[name] for name in places})


def _numbered(rows: pa.Table, prefix: str) -> list[pa.ChunkedArray]:
    return [rows[name] for name in rows.column_names if name.startswith(prefix) and name[len(prefix) :].isdigit()]


def _outcomes(rows: pa.Table) -> Iterator[tuple[Outcome, ...]]:
    columns = ([field.to_pylist() for field in column.flatten()] for column in _numbered(rows, "_outcome_"))
    return zip(*(map(Outcome, *fields, strict=True) for fields in columns), strict=True)
