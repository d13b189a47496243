"""`--append`: the prepared rows that an output folder does not have yet, in its columns."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.corpus import Note
from ...loaders.core.errors import DataError
from ...loaders.core.format import FRAMES, Index, hash_column
from ...loaders.core.prepare import Prepared, PreparedSplit
from ...loaders.core.tables import Table
from ..placement import Placements
from .base import Base
from .values import conformed, examples, same_values

_ELSEWHERE = "or convert it to another OUT and mix the two in a stream"


def only_new(prepared: Prepared, index: Index, base: Base, placements: Placements, holdouts: Iterable[str]) -> Prepared:
    """An earlier run may have put a row of any split in one of the `holdouts`."""
    schema = base.stored_schema
    if strangers := [name for name in prepared.schema.names if name not in schema.names]:
        raise DataError(
            f"{base.folder}: has no column {strangers[0]!r}, which the new data has. Add it with `annotate`, "
            f"remove it from the data, {_ELSEWHERE}."
        )
    splits, compared = {}, [each for each in prepared.schema.names if each not in index.annotations]
    compared += [FRAMES, *map(hash_column, index.audio_columns)]
    for name, split in prepared.splits.items():
        rows = Table(_in_columns(part, schema) for part in split.rows.parts())
        for home in (name, *holdouts):
            if not (rows and (old := index.splits.get(home))):
                continue
            placement = placements.of(home, split.codec)._asdict() | {"codec": old.codec and split.codec}
            if any(getattr(old, key) != value for key, value in placement.items()):
                raise DataError(
                    f"{base.folder}: holds {home} as {', '.join(old.formats)}, with {old.codec or old.loose_format} "
                    f"audio, and appending cannot change that. Give the same formats and audio, {_ELSEWHERE}."
                )
            known = _known_ids(rows, index, base, home, compared)
            for each in known.to_pylist():
                prepared.account.record(Note("utterances that were there already", each))
            rows = Table(part.filter(pc.invert(pc.is_in(part["id"], known))) for part in rows.parts())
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


def _known_ids(new: Table, index: Index, base: Base, split: str, columns: list[str]) -> pa.Array:
    """Raises if one of them is there with other content."""
    ids = new.column("id").combine_chunks()
    # In large batches, since each look-up begins by hashing the new ids.
    batches = index.open_table(base.folder, split).iter_batches(1 << 19, columns=["id"], use_threads=False)
    found = np.concatenate([pc.index_in(batch["id"], ids).fill_null(-1) for batch in batches])
    if not (is_known := found >= 0).any():
        return ids[:0]
    there, first = [], 0
    for part in index.table_parts(base.folder, split, columns):
        there.append(part.filter(is_known[first : first + len(part)]))
        first += len(part)
    old, here = pa.concat_tables(there), new.read(columns).take(found[is_known])
    for name in columns:
        if not (is_same := same_values(old[name], here[name])).all():
            what = "audio" if name.startswith("_") or name == "duration" else name
            raise DataError(
                f"{base.folder}: its split {split} has {examples(old['id'].filter(~is_same))} with other {what}. "
                "Give new utterances new ids. To mend a column, use `annotate --overwrite`."
            )
    return old["id"].combine_chunks()
