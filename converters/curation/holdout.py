"""`--holdout`: new splits taken from the training split, so that no value of a column is in two."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.corpus import Note
from ...loaders.core.errors import DataError, UsageError
from ...loaders.core.format import Index, RowGroups
from ...loaders.core.prepare import Prepared, PreparedSplit, shuffle_key
from ...loaders.core.storage import Folder
from ...loaders.core.tables import Table, quoted
from ..request import Request


class Holdouts(NamedTuple):
    """Those of one conversion."""

    sizes: dict[str, str]  # by split, such as 2% or 10h
    by: str


def holdouts_in(index: Index) -> list[Holdouts]:
    """Its own, and before them those that it has from the folders that it is a copy of."""
    found, names, settings = list[Holdouts](), set(index.splits), index.settings
    while settings:
        if sizes := {name: size for name, size in settings.get("holdout", {}).items() if name in names}:
            found.insert(0, Holdouts(sizes, settings["by"]))
            names -= sizes.keys()
        settings = settings.get("made_from", {})
    return found


def hold_out(prepared: Prepared, request: Request, folder: Folder, old: Index | None) -> Prepared:
    """A value that is held out is in no other split, of the data or of `old`, the index that is appended to."""
    if taken := sorted(request.holdouts.keys() & prepared.splits.keys()):
        raise UsageError(f"The data has a split {taken[0]} of its own. Give the holdout another name, or use --split.")
    every = holdouts_in(old) if old else [Holdouts(request.holdouts, request.by)] * bool(request.holdouts)
    others = {*prepared.splits, *(old.splits if old else ())}.difference(*(each.sizes for each in every))
    for holdouts in every if prepared.splits else ():
        by = _column(prepared, holdouts.by)
        # Data that brings these splits, as the original of a copy does, has been parted already.
        origin = None if holdouts.sizes.keys() & prepared.splits.keys() else _origin(others)
        homes = _homes(prepared, origin, by, folder, old)
        for name, other in product(holdouts.sizes, sorted(homes.keys() - {origin})):
            if other != name and (shared := homes.get(name, set()) & homes[other]):
                raise DataError(
                    f"{folder}: holds out the {by} {min(shared)!r} in {name}, so {other} cannot have it too. "
                    f"Append those utterances to {origin or name}, or leave them out with --where."
                )
        if origin and origin in prepared.splits:
            prepared = _parted(prepared, origin, holdouts, homes, old, request.seed)
    return prepared


def _parted(
    prepared: Prepared, origin: str, holdouts: Holdouts, homes: dict[str, set[Any]], old: Index | None, seed: int
) -> Prepared:
    sizes, by = holdouts
    names, (rows, codec) = [origin, *sizes], prepared.splits[origin]
    groups = _groups(rows, by)
    sides = {value: name if name in names else origin for name in homes for value in homes[name] & groups.keys()}
    seconds = {name: old.splits[name].seconds if old and name in old.splits else 0.0 for name in names}
    for value, side in sides.items():
        seconds[side] += groups[value]
    total = sum(seconds.values()) + sum(length for value, length in groups.items() if value not in sides)
    free = sorted(groups.keys() - sides.keys(), key=lambda value: (shuffle_key(f"{by} {value}", seed), value))
    choices = len(free)
    for name, size in sizes.items():
        target = float(size[:-1]) * (total / 100 if size.endswith("%") else 3600)
        # A value comes along if that brings the split nearer to its size.
        taken = []
        for value in free:
            if seconds[name] + groups[value] / 2 <= target:
                taken.append(value)
                seconds[name] += groups[value]
        if not seconds[name] and free:
            taken, seconds[name] = [shortest := min(free, key=groups.__getitem__)], groups[shortest]
        sides |= dict.fromkeys(taken, name)
        free = [value for value in free if value not in sides]
        reached = f"{name} has {seconds[name] / 3600:,.3f} h, {seconds[name] / total:.1%} (asked for: {size})"
        prepared.account.record(Note(f"held out by {by}", reached, None))
    if not (free or seconds[origin]) or not all(seconds[name] for name in sizes):
        raise DataError(
            f"The holdouts would leave a split empty, since {origin} has {total / 3600:,.3f} h and {choices:,} values "
            f"of {by} that no other split has. Hold out less, or choose another column with --by."
        )
    held = pa.table(
        {
            "value": pa.array(sides, rows.schema.field(by).type),
            "side": pa.array(map(names.index, sides.values()), pa.int32()),
        }
    )
    joined = f"rows LEFT JOIN held ON rows.{quoted(by)} = held.value"
    query = f"SELECT rows.* FROM {joined} WHERE ifnull(held.side, 0) = %d ORDER BY id"
    parts = {name: rows.select(query % number, held=Table([held])) for number, name in enumerate(names)}
    splits = {name: split for name, split in prepared.splits.items() if name != origin}
    return replace(prepared, splits=splits | {name: PreparedSplit(part, codec) for name, part in parts.items() if part})


def _origin(others: set[str]) -> str:
    if len(candidates := others & {"train"} or others) > 1:
        raise UsageError(
            f"--holdout takes from train, or the only split. Give --split, from: {', '.join(sorted(others))}."
        )
    return min(candidates)


def _column(prepared: Prepared, by: str) -> str:
    usable = [
        f.name for f in prepared.schema if pa.types.is_integer(f.type) or f.type in (pa.string(), pa.large_string())
    ]
    if by not in usable:
        raise UsageError(
            f"--by needs a column of text or whole numbers, which {by!r} is not. Choose from: {', '.join(usable)}."
        )
    return by


def _groups(rows: Table, by: str) -> dict[Any, float]:
    """The seconds of each value."""
    groups = dict(rows.select(f"SELECT {quoted(by)}, round(sum(duration), 6) FROM rows GROUP BY 1").values())
    if None in groups or "" in groups:
        raise DataError(
            f"Some utterances have no {by}, so it cannot part them. Give them one, or leave them out with --where."
        )
    return groups


def _homes(prepared: Prepared, origin: str | None, by: str, folder: Folder, old: Index | None) -> dict[str, set[Any]]:
    """For each other split, new or old, and for the old `origin`: those of its values that the new rows have."""
    new = {name: rows.column(by).unique() for name, (rows, _) in prepared.splits.items()}
    homes = {name: set(values.to_pylist()) for name, values in new.items() if name != origin}
    wanted = pa.concat_arrays(new.values()).drop_null()
    for name, split in old.splits.items() if old else ():
        groups = RowGroups(folder, split.tables)
        for values in (groups.read(span, [by], needs_check=False)[by] for span in groups.spans):
            homes.setdefault(name, set()).update(values.filter(pc.is_in(values, wanted)).unique().to_pylist())
    return homes
