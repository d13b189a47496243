"""`annotate`: columns by id. New ones go only in the index, so they cost no audio."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ...loaders.core.errors import DataError
from ...loaders.core.format import Index, as_stored
from ...loaders.core.prepare import Account
from ...loaders.core.storage import Location, open_folder
from ...loaders.core.workers import start_workers
from ..output.edits import keep_edits
from ..output.folder import claim
from ..request import listed
from ..sidecars import omissions_in, write_sidecars
from .given import name_of, read_annotations
from .matching import match_rows
from .revised import OF_THE_AUDIO, RevisedSplit


@dataclass(frozen=True)
class Annotation:
    index: Index
    added: list[str]  # columns
    matched: int  # utterances that the table names
    changed: int  # of those, the ones with another value in a column that was there
    rewritten: int  # shards
    account: Account


def annotate(
    out: Location,
    table: Any,
    *,
    split: str | Iterable[str] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Annotation:
    """Add the columns of `table` to the utterances that its column `id` names. The others get null.

    `table` is a CSV, TSV, JSON Lines or Parquet file, a DataFrame, an Arrow table or a `Dataset`. Without `overwrite`,
    the only change to a column that is there is that an annotation's nulls are filled.
    """
    folder, subject = open_folder(out, storage_options), name_of(table)
    folder.check_writable()
    with claim(folder) as output:
        old = output.index or Index.read(folder)
        known = old.schema(folder)
        given = read_annotations(table, known, storage_options)
        schema = _widened(known, given.schema, old, subject)
        matches = match_rows(given, old, folder, listed(split), subject)
        revised = {name: RevisedSplit(old, folder, name, schema, matches.get(name), subject) for name in old.splits}
        changed = sum(each.find_changes(overwrite) for each in revised.values())
        added = [name for name in schema.names if name not in known.names]
        output.discard_work()
        if not (changed or added):
            return Annotation(old, [], len(given), 0, 0, Account())
        staged, account = output.scratch("annotated"), Account()
        with start_workers(workers if any(each.shards for each in revised.values()) else 1, progress=progress) as pool:
            splits = {
                name: each.write(staged, pool) for name, each in revised.items() if each.changed or schema != known
            }
            index = replace(old, columns=schema.names, annotations=old.annotations + added, splits=old.splits | splits)
            names = [table.name for split in splits.values() for table in split.tables]
            names += [shard.name for each in revised.values() for shard in each.shards]
            if old.sidecars:
                index, _ = write_sidecars(index, schema, omissions_in(folder, old), folder, staged)
            for note in keep_edits(folder, old, list(old.splits), pool):
                account.record(note)
        output.commit(index, staged, names + [sidecar.name for sidecar in index.sidecars], old.splits)
        output.discard_work()
    return Annotation(index, added, len(given), changed, sum(len(each.shards) for each in revised.values()), account)


def _widened(known: pa.Schema, given: pa.Schema, index: Index, subject: str) -> pa.Schema:
    """The dataset's columns as they will be. An annotation of whole numbers can become one of fractions."""
    fields = {field.name: field for field in known}
    taken = {name.lower() for name in (*known.names, *index.audio_columns, *OF_THE_AUDIO)}
    for field in given:
        if field.name in index.audio_columns:
            raise DataError(f"{subject}: has a column {field.name}, and audio cannot be changed. Remove that column.")
        if field.name not in fields:
            if field.name.lower() in taken or field.name.startswith("_"):
                raise DataError(
                    f"{subject}: rename its column {field.name!r}, which is reserved, or is another's in other case."
                )
            if pa.types.is_null(field.type):
                raise DataError(f"{subject}: its column {field.name!r} has no values, and so no type. Remove it.")
            if "map<" in str(field.type):
                raise DataError(f"{subject}: its column {field.name!r} is a map, which `datasets` lacks. Use a struct.")
            taken.add(field.name.lower())
            fields[field.name] = field.with_nullable(True).remove_metadata()
        elif (
            field.name in index.annotations
            and pa.types.is_integer(fields[field.name].type)
            and pa.types.is_floating(field.type)
        ):
            fields[field.name] = pa.field(field.name, pa.float64())
    try:
        return as_stored(pa.schema(fields.values()))
    except pa.ArrowException as error:
        raise DataError(f"{subject}: a column cannot be stored ({error}). Remove it, or make it text.") from None
