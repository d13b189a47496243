"""Which row of the given table belongs to each utterance."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from ...loaders.core.errors import DataError
from ...loaders.core.format import Index
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table
from .values import examples

GIVEN = "_given"  # whether the given table names the utterance
_PART = 1 << 17


class Matches(NamedTuple):
    """The given rows in the order of the utterances, which are numbered through all splits. One's begin at `first`."""

    rows: Table
    numbers: np.ndarray
    first: int

    def read(self, first: int, last: int) -> pa.Table:
        """A row for each of these utterances."""
        start, end = np.searchsorted(self.numbers, np.array([first, last], self.numbers.dtype))
        places = np.full(last - first, -1)
        places[self.numbers[start:end] - first] = np.arange(end - start)
        rows = self.rows.read(None, start, end).take(pa.array(places, mask=places < 0))
        return rows.append_column(GIVEN, [places >= 0])


def match_rows(given: Table, index: Index, folder: Folder, requested: list[str], subject: str) -> dict[str, Matches]:
    names = index.split_names(folder, requested)
    numbers = _utterance_numbers(given, index, folder, names, subject)
    query = "SELECT rows.* EXCLUDE (id) FROM rows POSITIONAL JOIN numbers ORDER BY _number"
    ordered = given.select(query, numbers=Table([pa.table({"_number": numbers})]))
    numbers.sort()
    firsts = accumulate((index.splits[name].utterances for name in names), initial=0)
    return {name: Matches(ordered, numbers, first) for name, first in zip(names, firsts, strict=False)}


def _utterance_numbers(given: Table, index: Index, folder: Folder, names: list[str], subject: str) -> np.ndarray:
    keys, rows = _sorted_keys(given.column("id", first, first + _PART) for first in range(0, len(given), _PART))
    if len(twice := np.unique(keys[1:][keys[1:] == keys[:-1]])):
        ids = _ids(given, rows[np.searchsorted(keys, twice)])
        raise DataError(f"{subject}: lists {ids} more than once. Keep one row for each id.")
    known, numbers = _sorted_keys(part["id"] for name in names for part in index.table_parts(folder, name, ["id"]))
    found = np.searchsorted(known, keys).clip(max=len(known) - 1).astype(np.int32)
    if len(strangers := rows[known[found] != keys]):
        where = f"{', '.join(names)} of {folder}" if len(names) < len(index.splits) else folder
        raise DataError(
            f"{subject}: names {_ids(given, strangers)}, which {where} does not have. Remove those rows, "
            "or check that no program has changed the ids, as by taking them for numbers."
        )
    if len(shared := rows[np.append(known[1:] == known[:-1], False)[found]]):
        raise DataError(f"{folder}: has {_ids(given, shared)} in several splits. Choose one with --split.")
    matched = np.empty_like(rows)
    matched[rows] = numbers[found]
    return matched


def _sorted_keys(parts: Iterable[pa.ChunkedArray]) -> tuple[np.ndarray, np.ndarray]:
    """The ids' hashes, and the row of each. Matching those is far quicker than a join on the text."""
    hashes = (map(xxhash.xxh3_64_intdigest, ids.cast(pa.binary()).to_numpy()) for ids in parts)
    keys = np.concatenate([np.fromiter(each, np.uint64) for each in hashes])
    rows = keys.argsort().astype(np.int32)
    keys.sort()
    return keys, rows


def _ids(given: Table, rows: np.ndarray) -> str:
    firsts = (given.column("id", row, row + 1).combine_chunks() for row in np.sort(rows)[:5].tolist())
    return examples(pa.chunked_array(firsts), len(rows))
