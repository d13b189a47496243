"""`convert`: prepare the source, stage every file, then commit them together."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..loaders.core.audio import KEEP
from ..loaders.core.corpus import Note, Source
from ..loaders.core.digest import digest
from ..loaders.core.errors import DamageError, DataError, UsageError
from ..loaders.core.format import Index, read_skipped
from ..loaders.core.prepare import Account, Prepared, Spool, TrimmedError, prepare
from ..loaders.core.sources import source_type
from ..loaders.core.storage import Location, open_folder
from ..loaders.core.workers import Workers
from .compute import Compute
from .content import Content, content_of
from .curation.appending import only_new
from .curation.base import Base, stricter
from .curation.holdout import hold_out
from .output.conflicts import refuse_overlap, refuse_settings, refuse_strangers, splits_that_stay
from .output.edits import keep_edits
from .output.folder import Output, claim, open_out, settled_index, sole_folder
from .output.obstacles import InTheWayError
from .placement import Placements
from .receipt import Receipt
from .request import Request, choose_encoding, inherited, listed
from .staging import Stage
from .suggestion import suggesting

_INHERITED_OPTIONS = ("sampling_rate", "min_duration", "max_duration")


@dataclass(frozen=True)
class Conversion:
    index: Index  # of the whole output folder
    account: Account
    was_up_to_date: bool


def convert(
    source: Any,
    data_dir: Location,
    out: Location | None = None,
    *,
    to: str | Iterable[str] | None = None,
    split: str | Iterable[str] | None = None,
    audio: str | None = None,
    bitrate: int | str | None = None,
    bits: int | None = None,
    channels: str | None = None,
    normalize: str | None = None,
    shard_size: int | str | None = None,
    seed: int | None = None,
    where: str | None = None,
    holdout: str | Iterable[str] | Mapping[str, str] = (),
    by: str | None = None,
    append: bool = False,
    merge: str | Iterable[str] | Mapping[str, Iterable[str]] = (),
    in_place: bool = False,
    download: bool = False,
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
    """Write a source as shards, manifests or both: `convert("swb", data_dir, out)` or `convert(dataset, out)`.

    The arguments are those of `speechshards convert`. The source's options, such as `sampling_rate` or `tags`, are
    further keywords, or go in `options`. After an interruption, the same call goes on where it stopped.
    """
    given = {"to": listed(to), "shard_size": shard_size, "seed": seed, "merge": merge, "where": where, "by": by}
    given |= {"audio": audio, "bitrate": bitrate, "bits": bits, "channels": channels, "normalize": normalize}
    given = {key: value for key, value in (given | {"holdout": holdout}).items() if value not in (None, (), [])}
    if twice := sorted(more_options.keys() & (options or {})):
        raise UsageError(f"{twice[0]} is given both as a keyword and in `options`. Give it once.")
    if isinstance(source, str) and out is None:
        raise UsageError(f'convert("{source}", data_dir, out) needs both the input and the output folder.')
    if not isinstance(source, str) and out is not None:
        raise UsageError("A source object or a dataset has no data_dir. Call convert(source, out).")
    folder = open_out(data_dir, data_dir if out is None else out, storage_options, out_storage_options)
    defaults: dict[str, Any] = {}
    if append and (old := settled_index(folder)):
        given, defaults = inherited(old) | given, {key: old.settings[key] for key in _INHERITED_OPTIONS}
        in_place = in_place or all(each.in_place for each in old.splits.values())
    if given.get("audio") == KEEP:
        defaults["sampling_rate"] = None
    request = Request.parse(given, in_place=in_place, skip_damaged=skip_damaged, overwrite=overwrite, append=append)
    options = {**({} if isinstance(source, Source) else defaults), **(options or {}), **more_options}
    with suggesting(source, data_dir, folder, storage_options):
        source = _open(source, data_dir, listed(split), options, storage_options)
        request = replace(request, encoding=choose_encoding(source, given))
        refuse_overlap(source, folder)
        with claim(folder) as output:
            refuse_settings(output, source, request)
            if download:
                source.download(progress)
            return _carry_out(source, output, request, Compute(workers, executor, scheduler, progress))


def _open(
    source: Any, data_dir: Location, splits: list[str], options: dict[str, Any], storage: Mapping[str, Any] | None
) -> Source[Any]:
    if isinstance(source, str):
        return source_type(source.removeprefix("loaders/"))(open_folder(data_dir, storage), splits, options, storage)
    if not isinstance(source, Source):
        from ..loaders.dataset.source import DatasetSource

        return DatasetSource(source, splits, options)
    if given := ["split"] * bool(splits) + list(options):
        raise UsageError(
            f"convert cannot apply {', '.join(given)} to a source object, which has its splits and options already. "
            f"Give them where it is made: {type(source).__name__}(folder, splits=[...], options={{...}})."
        )
    return source


def _carry_out(source: Source[Any], output: Output, request: Request, compute: Compute) -> Conversion:
    receipt = Receipt(output.folder, source, request)
    if output.index and not request.overwrite and receipt.is_valid(output.index):
        output.discard_work()
        omissions = [omission for omission in read_skipped(output.folder) if source.wants(omission.split)]
        return Conversion(output.index, Account(omissions), was_up_to_date=True)
    placements = Placements(request, output.index, source)
    refuse_strangers(output, source, request, placements)
    try:
        with compute.start() as workers:
            write = partial(_write, source, output, request, placements, workers, compute.reserve(request.shard_size))
            try:  # what an interrupted run trimmed off the spool is in its finished files
                index, prepared = write(accept_trimmed=True)
            except TrimmedError:  # unless those are lost or outdated
                index, prepared = write(accept_trimmed=False)
    except (DataError, UsageError) as error:
        if not isinstance(error, DamageError | InTheWayError):  # after those, the next run can use the work
            output.discard_work()
        raise
    relied_on = [name for name, old in index.splits.items() if request.append or old.curated or name in prepared.splits]
    receipt.keep(index, relied_on)
    output.discard_work()
    return Conversion(index, prepared.account, was_up_to_date=not prepared.splits)


def _write(
    source: Source[Any],
    output: Output,
    request: Request,
    placements: Placements,
    workers: Workers,
    reserve: float,
    accept_trimmed: bool,
) -> tuple[Index, Prepared]:
    encoding = placements.spool_encoding()
    scratch = output.scratch(digest(source.name, source.requested, request.settings(source), encoding.audio_format))
    nearby = output.nearby(scratch, reserve)
    spool = Spool(nearby / "spool", encoding, request.seed)
    if not accept_trimmed:
        spool.forget_trimmed()
    prepared = prepare(source, spool, nearby, workers, request.skip_damaged, request.where)
    for name, split in prepared.splits.items():
        placements.refuse_kept(name, split)
    prepared, contents, base = _fit_in(prepared, source, output, request, placements)
    if output.index and not prepared.splits and not request.merges:
        return output.index, prepared
    # Finished files are kept for a rerun, so other content must get another folder.
    outcome = [
        (name, each.digest, each.encoded, placements.of(name), base.shard_count(name))
        for name, each in contents.items()
    ]
    folder = sole_folder(scratch, f"staged-{digest(outcome)}", "staged-")
    index = (stage := Stage(folder, source, request, placements, prepared, workers, base)).write(output.index, contents)
    for note in keep_edits(output.folder, output.index, list(base.splits), workers) if output.index else ():
        prepared.account.record(note)
    output.commit(index, stage.folder, stage.names, base.splits)
    return index, prepared


def _fit_in(
    prepared: Prepared, source: Source[Any], output: Output, request: Request, placements: Placements
) -> tuple[Prepared, dict[str, Content], Base]:
    """What is to be written, given what the folder holds."""
    old = output.index if request.append else None
    base = Base(output.folder, old, old.splits if old else ())
    if old:
        prepared = only_new(prepared, old, base, placements, request.holdouts)
        if (about := stricter(old.about, source.about)).license != old.about.license and prepared.splits:
            prepared.account.record(Note("the licence is now that of old and new together", about.license or "unknown"))
    prepared = hold_out(prepared, request, output.folder, old)
    schema = base.in_tars(prepared.schema)
    contents = {name: content_of(rows, schema, source.audio_columns()) for name, (rows, _) in prepared.splits.items()}
    if not old:
        base = Base(output.folder, output.index, splits_that_stay(output, source, request, schema, contents))
        contents = {name: content for name, content in contents.items() if name not in base.splits}
    return replace(prepared, splits={name: prepared.splits[name] for name in contents}), contents, base
