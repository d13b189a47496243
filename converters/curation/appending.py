"""`--append`: the prepared rows that an output folder does not have yet, in its columns."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.corpus import Note
from ...loaders.core.errors import DataError
from ...loaders.core.format import FRAMES, Index, RowGroups, hash_column
from ...loaders.core.prepare import Prepared, PreparedSplit
from ...loaders.core.tables import Table
from ..placement import Placements
from .base import Base
from .holdout import holdouts_in
from .values import conformed, examples, same_values

_ELSEWHERE = "or convert it to another OUT and mix the two in a stream"


def only_new(prepared: Prepared, index: Index, base: Base, placements: Placements, holdouts: Iterable[str]) -> Prepared:
    """An earlier run may have put a row of any split in one of the `holdouts`."""
    schema = index.schema(base.folder)
    if strangers := [name for name in prepared.schema.names if name not in schema.names]:
        raise DataError(
            f"{base.folder}: has no column {strangers[0]!r}, which the new data has. Add it with `annotate`, "
            f"remove it from the data, {_ELSEWHERE}."
        )
    holdouts = [*holdouts, *(name for each in holdouts_in(index) for name in each.sizes)]
    splits, compared = {}, [each for each in prepared.schema.names if each not in index.annotations]
    compared += [FRAMES, *map(hash_column, index.audio_columns)]
    for name, split in prepared.splits.items():
        rows = Table(_in_columns(part, schema) for part in split.rows.parts())
        for home in dict.fromkeys((name, *holdouts)):
            if not (rows and (old := index.splits.get(home))):
                continue
            placement = placements.of(home, split.codec)._asdict() | {"codec": old.codec and split.codec}
            if any(getattr(old, key) != value for key, value in placement.items()):
                raise DataError(
                    f"{base.folder}: holds {home} as {', '.join(old.formats)}, with {old.codec or old.loose_format} "
                    f"audio, and appending cannot change that. Give the same formats and audio, {_ELSEWHERE}."
                )
            known = _known_ids(rows, base, home, compared)
            for each in known["id"].to_pylist():
                prepared.account.record(Note("utterances that were there already", each))
            if len(known):
                rows = rows.select("FROM rows ANTI JOIN known USING (id)", known=Table([known])).sorted("id")
        if rows:
            splits[name] = PreparedSplit(rows, split.codec)
    return replace(prepared, splits=splits, schema=schema)


def _in_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = {}
    for field in schema:
        values = rows[field.name] if field.name in rows.column_names else pa.nulls(len(rows), field.type)
        if values.type == pa.string() != field.type:  # from a table, whose empty cells are text too
            values = pc.if_else(pc.equal(values, ""), None, values)
        columns[field.name] = conformed(values, field, "The new data")
    return pa.table(columns | {name: rows[name] for name in rows.column_names if name not in columns})


def _known_ids(new: Table, base: Base, split: str, columns: list[str]) -> pa.Table:
    """Raises if one of them is there with other content. Of other rows, only the ids are read."""
    ids, groups = new.column("id").combine_chunks(), RowGroups(base.folder, base.splits[split].tables)
    there = [
        groups.read(span, columns).filter(is_known)
        for span in groups.spans
        if pc.any(is_known := pc.is_in(groups.read(span, ["id"], needs_check=False)["id"], ids)).as_py()
    ]
    if not there:
        return new.read(["id"], 0, 0)
    old = pa.concat_tables(there)
    here = new.read(columns).take(pc.index_in(old["id"], ids))
    for name in columns:
        if not (is_same := same_values(old[name], here[name])).all():
            what = "audio" if name.startswith("_") or name == "duration" else name
            raise DataError(
                f"{base.folder}: its split {split} has {examples(old['id'].filter(~is_same))} with other {what}. "
                "Give new utterances new ids. To mend a column, use `annotate --overwrite`."
            )
    return old.select(["id"])
