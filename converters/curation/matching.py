"""Which row of the given table belongs to each utterance."""

from itertools import accumulate, batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...loaders.core.corpus import split_name
from ...loaders.core.errors import DataError
from ...loaders.core.format import Index, as_array
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table
from .values import examples

GIVEN = "_given"  # the row's number in the given table, or -1


class Matches(NamedTuple):
    """The given columns in the order of a split's rows, which follow from `first` on."""

    rows: Table
    first: int


def match_rows(given: Table, index: Index, folder: Folder, requested: list[str], subject: str) -> dict[str, Matches]:
    names = list(dict.fromkeys(map(split_name, requested))) or list(index.splits)
    if unknown := [name for name in names if name not in index.splits]:
        raise DataError(f"{folder}: has no split {unknown[0]!r}. Choose from: {', '.join(index.splits)}.")
    parts = (part for name in names for part in index.table_parts(folder, name, ["id"]))
    ids = Table(map(pa.concat_tables, batched(parts, 16, strict=False)))  # a table takes large parts five times as fast
    columns = f"rows.rowid AS _row, ifnull(given.rowid, -1) AS {GIVEN}, given.* EXCLUDE (id, rowid)"
    rows = ids.select(f"SELECT {columns} FROM rows LEFT JOIN given USING (id)", given=given)
    rows = rows.select("SELECT * EXCLUDE (_row) FROM rows ORDER BY _row")
    if len(rows) > len(ids):
        twice = given.select("SELECT id FROM rows GROUP BY id HAVING count(*) > 1 ORDER BY id").column("id")
        raise DataError(f"{subject}: lists {examples(twice)} more than once. Keep one row for each id.")
    uses = np.bincount(as_array(rows.column(GIVEN)) + 1, minlength=len(given) + 1)[1:]
    if (uses == 0).any():
        where = f"{', '.join(names)} of {folder}" if requested else folder
        raise DataError(
            f"{subject}: names {_ids(given, uses == 0)}, which {where} does not have. Remove those rows, "
            "or check that no program has changed the ids, as by taking them for numbers."
        )
    if (uses > 1).any():
        raise DataError(f"{folder}: has {_ids(given, uses > 1)} in several splits. Choose one with --split.")
    firsts = accumulate((index.splits[name].utterances for name in names), initial=0)
    return {name: Matches(rows, first) for name, first in zip(names, firsts, strict=False)}


def _ids(given: Table, chosen: np.ndarray) -> str:
    rows = np.flatnonzero(chosen)
    return examples(
        pa.chunked_array([given.column("id", row, row + 1).combine_chunks() for row in rows[:5].tolist()]), len(rows)
    )
