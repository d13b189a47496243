"""`--holdout`: new splits taken from the training split, so that no value of a column is in two."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.errors import DataError, UsageError
from ...loaders.core.format import Index, RowGroups
from ...loaders.core.prepare import Prepared, PreparedSplit
from ...loaders.core.storage import Folder
from ..request import Request
from .parting import Holdouts, Parting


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
        for name, other in product(sorted(homes.keys() & holdouts.sizes), sorted(homes.keys() - {origin})):
            if other != name and len(shared := homes[name].filter(pc.is_in(homes[name], homes[other]))):
                raise DataError(
                    f"{folder}: holds out the {by} {shared[0].as_py()!r} in {name}, so {other} cannot have it too. "
                    f"Append those utterances to {origin or name}, or leave them out with --where."
                )
        if origin and origin in prepared.splits:
            rows, codec = (splits := dict(prepared.splits)).pop(origin)
            parting = Parting(rows, origin, holdouts, homes)
            parting.fill(old.splits if old else {}, request.seed, prepared.account)
            splits |= {name: PreparedSplit(its_rows, codec) for name, its_rows in parting.splits().items()}
            prepared = replace(prepared, splits=splits)
    return prepared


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


def _homes(
    prepared: Prepared, origin: str | None, by: str, folder: Folder, old: Index | None
) -> dict[str, pa.ChunkedArray]:
    """For each other split, new or old, and for the old `origin`: those of its values that the new rows have."""
    new = {name: rows.column(by).unique().drop_null() for name, (rows, _) in prepared.splits.items()}
    homes = defaultdict(list, {name: [values] for name, values in new.items() if name != origin})
    wanted = pa.chunked_array(new.values())
    for name, split in old.splits.items() if old else ():
        groups = RowGroups(folder, split.tables)
        for values in (groups.read(span, [by], needs_check=False)[by] for span in groups.spans):
            homes[name].append(values.filter(pc.is_in(values, wanted)).unique())
    return {name: pa.chunked_array(parts) for name, parts in homes.items()}
