"""`index`: read each tar once, stage the tables, then commit them together."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...loaders.core.audio import KEEP
from ...loaders.core.differences import differences
from ...loaders.core.digest import digest
from ...loaders.core.errors import DamageError, DataError, StorageError, UsageError
from ...loaders.core.format import NUM_CHANNELS, Index, Split, as_stored, read_skipped, still_true
from ...loaders.core.prepare import Account, Scanner
from ...loaders.core.storage import Folder, Location
from ...loaders.core.workers import Workers
from ...loaders.webdataset.scan import refuse_compressed
from ...loaders.webdataset.source import WebDataset
from ..compute import Compute
from ..conversion import Conversion
from ..output.conflicts import refuse_input_inside
from ..output.edits import keep_edits
from ..output.folder import Output, claim, open_out
from ..receipt import receipts_of
from ..request import listed
from ..sidecars import omissions_in, write_sidecars
from .table import write_split

_REPLACE = "Choose another OUT, or replace it with --overwrite."


def index(
    tars: Location,
    out: Location,
    *,
    split: str | Iterable[str] | None = None,
    skip_damaged: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    out_storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> Conversion:
    """Make WebDataset tars a dataset without copying them. `tars` is a folder, a URL, a glob or a brace pattern.

    Options such as `text_column` are further keywords, or go in `options`. After an interruption, the same call reads
    only the tars that are left.
    """
    options = {**(options or {}), **more_options}
    if unfit := sorted(options.keys() & {"sampling_rate", "limit"}):
        raise UsageError(f"An index takes the tars as they are, so it has no {unfit[0]}. Use `convert webdataset`.")
    folder = open_out(tars, out, storage_options, out_storage_options)
    source = WebDataset(tars, listed(split), options | {"sampling_rate": None}, storage_options)
    for tar in (tar for each in source.tars.values() for tar in each if not tar.name.lower().endswith(".tar")):
        refuse_compressed(tar)
    refuse_input_inside(source.input_folders(), folder)
    with claim(folder) as output:
        receipt = digest(str(source), source.requested, skip_damaged)
        if (old := output.index) and not overwrite and _is_up_to_date(old, folder, source, receipt):
            omissions = [each for each in read_skipped(folder) if source.wants(each.split)]
            return Conversion(old, Account(omissions), was_up_to_date=True)
        if old:
            _refuse_early(old, folder, source, overwrite)
        with Compute(workers, executor, scheduler, progress).start() as pool:
            result = _write(source, output, pool, skip_damaged, overwrite)
        output.discard_work()
    with suppress(StorageError):  # a read-only home costs only time
        receipts_of(folder).write(receipt, _state(result.index, source))
    return result


def _write(source: WebDataset, output: Output, workers: Workers, skip_damaged: bool, overwrite: bool) -> Conversion:
    scratch, account, old = output.scratch("indexed"), Account(), output.index
    contents = source.read(Scanner(scratch, workers), measures=True)
    (staged := scratch / "staged").destroy()
    found = {name: split for name in source.tars if (split := write_split(name, source, contents, account, staged))}
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(found))
    for note in source.notes:
        account.record(note)
    schema, settings = source.schema().append(NUM_CHANNELS), source.settings() | {"audio": KEEP}
    new = Index(source.name, source.about, settings, schema.names, source.audio_columns(), found)
    omissions, staying = account.omissions, list[str]()
    if old:
        staying = _splits_that_stay(old, new, schema, output.folder, overwrite)
        if not (found := {name: split for name, split in found.items() if name not in staying}):
            return Conversion(old, account, was_up_to_date=True)
        omissions = [each for each in omissions if each.split in found]
        omissions += still_true(omissions_in(output.folder, old) if staying else [], omissions, found)
        new = replace(new, splits=dict(sorted((found | {name: old.splits[name] for name in staying}).items())))
        for note in keep_edits(output.folder, old, staying, workers):
            account.record(note)
    new, _ = write_sidecars(new, schema, omissions, output.folder, staged)
    output.commit(
        new, staged, [file.name for file in (*(each.table for each in found.values()), *new.sidecars)], staying
    )
    return Conversion(new, account, was_up_to_date=False)


def _refuse_early(old: Index, folder: Folder, source: WebDataset, overwrite: bool) -> None:
    """Before hours of reading."""
    if any(split.tars is None for split in old.splits.values()):
        raise DataError(f"{folder}: holds a conversion, and not an index of other tars. Choose another OUT.")
    if old.annotations and not overwrite and (more := sorted(source.tars.keys() - old.splits.keys())):
        raise DataError(f"{folder}: has annotations, so it takes no further split. Index {more[0]} to another OUT.")
    for name in () if overwrite else source.tars.keys() & old.splits.keys():
        if old.splits[name].tars != str(source.root):
            raise DataError(f"{folder}: its split {name} is of the tars in {old.splits[name].tars}. {_REPLACE}")
        sizes = {tar.stored_as: tar.size for tar in source.tars[name]}
        if changed := next((each for each in old.splits[name].shards if sizes.get(each.name) != each.size), None):
            raise _changed(folder, old.splits[name], changed.name)


def _splits_that_stay(old: Index, new: Index, schema: pa.Schema, folder: Folder, overwrite: bool) -> list[str]:
    for name in () if overwrite else sorted(old.splits.keys() & new.splits.keys()):
        there, here = old.splits[name], new.splits[name]
        if (there.content, there.layout, old.about) != (here.content, here.layout, new.about):
            if there.layout == here.layout and old.settings == new.settings and there.shards != here.shards:
                raise _changed(folder, there, min(each.name for each in {*there.shards} ^ {*here.shards}))
            raise DataError(f"{folder}: holds an index of {name} with other options or columns. {_REPLACE}")
    staying = [name for name in old.splits if name not in new.splits or not overwrite]
    if staying and new.splits.keys() - staying:
        there_is, here_is = (
            index.settings | {"about": index.about, "audio": index.audio_columns, "columns": str(list(columns))}
            for index, columns in ((old, old.schema(folder, staying[0])), (new, as_stored(schema)))
        )
        if difference := differences(there_is, here_is):
            raise DataError(
                f"{folder}: {', '.join(staying)} would stay, with other settings ({difference}). "
                "Overwrite all of its splits, or choose another OUT."
            )
    return staying


def _changed(folder: Folder, split: Split, tar: str) -> DataError:
    return DataError(f"{split.tars}/{tar}: has changed, come or gone since {folder} was made. {_REPLACE}")


def _is_up_to_date(index: Index, folder: Folder, source: WebDataset, receipt: str) -> bool:
    """Times differ between copies of the tars, so they are noted in the user's cache, and not in OUT."""
    with suppress(StorageError, DamageError):
        if receipts_of(folder).read(receipt) == _state(index, source):
            for split in index.splits.values():
                split.table.check(folder)
            return True
    return False


def _state(index: Index, source: WebDataset) -> bytes:
    return digest(
        source.stamp(), [split.content for name, split in index.splits.items() if name in source.tars]
    ).encode()
