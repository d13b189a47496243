"""A source as tables of rows, with its audio encoded in a spool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..archives import File, LooseFile
from ..audio import AudioFormat, Encoding, Segment
from ..corpus import Source, Utterance
from ..errors import StorageError
from ..format import FRAMES, RATE, hash_column, path_column, size_column
from ..storage import Folder
from ..tables import Table
from ..workers import Workers
from .account import Account
from .encoding import encoding_tasks
from .scanner import Scanner
from .selection import Outcome, admit, select
from .spool import Spool, clip_key, lacks, spooled_columns

_BATCH = 4096


@dataclass(frozen=True)
class Prepared:
    """Each table is sorted by id. After the source's columns come FRAMES, RATE, the hashes and `spooled_columns`.

    Where the spool has no audio format, nothing is encoded, and the last are the source files' paths and sizes instead.
    """

    splits: dict[str, Table]
    spool: Spool
    account: Account


def prepare(
    source: Source[Any],
    scratch: Folder,
    workers: Workers,
    audio_format: AudioFormat | None,
    seed: int = 0,
    skip_damaged: bool = False,
    accept_trimmed: bool = False,
) -> Prepared:
    """Called again with the same arguments, it does only the work that is missing from `scratch`.

    With `accept_trimmed`, clips that were trimmed off the spool count as done, though they can no longer be read.
    """
    spool = Spool(scratch / "spool", Encoding(source.options.sampling_rate, audio_format), seed)
    if not accept_trimmed:
        spool.forget_trimmed()
    account, rows = Account(), Table()
    # With a limit, most audio is not wanted, and which is cannot be known before all has been listed.
    scanner = Scanner(scratch, workers, None if source.options.limit else spool)

    def missing_clips() -> Iterator[tuple[File, Segment]]:
        done = None
        for batch in batched(select(source, scanner, account), _BATCH, strict=False):
            done = spool.keys() if done is None else done  # by now, listing the tars has filled the spool
            clips = [clip for utterance in batch for clip in utterance.segments()]
            keys = np.array([clip_key(*clip) for clip in clips], np.uint64)
            rows.append(_rows(source, batch, keys, not spool.encoding.audio_format))
            yield from compress(clips, lacks(done, keys))

    workers.run("Encoding", encoding_tasks(missing_clips(), spool, workers.count))
    splits = _admitted(source, rows, spool, account) if rows else {}
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(splits))
    return Prepared({name: splits[name] for name in source.known_splits() or splits if name in splits}, spool, account)


def _rows(source: Source[Any], batch: Sequence[Utterance], keys: np.ndarray, is_in_place: bool) -> pa.Table:
    rows = pa.Table.from_pylist([utterance.row() for utterance in batch], source.schema())
    more: dict[str, Any] = {"_split": [utterance.split for utterance in batch]}
    for number, column in enumerate(names := source.audio_columns()):
        files = [utterance.clips[number].file for utterance in batch]
        more[f"_key_{number}"] = keys[number :: len(names)]
        more[f"_file_{number}"] = [file.path.encode(errors="replace").decode() for file in files]
        if is_in_place:
            paths = [file.folder.locate(file.stored_as) if isinstance(file, LooseFile) else "" for file in files]
            more |= {path_column(column): paths, size_column(column): [file.size for file in files]}
    return pa.table([*rows.columns, *more.values()], [*rows.column_names, *more])


def _admitted(source: Source[Any], rows: Table, spool: Spool, account: Account) -> dict[str, Table]:
    """The rows that are kept, by split, with what is now known of their audio."""
    count, splits = len(source.audio_columns()), defaultdict[str, Table](Table)
    found = ", ".join(f"c{n}._place AS _spooled_{n}, c{n}._outcome AS _outcome_{n}" for n in range(count))
    joins = " ".join(f"JOIN clips c{n} ON c{n}.key = rows._key_{n}" for n in range(count))
    joined = rows.select(f"SELECT rows.*, {found} FROM rows {joins} ORDER BY _split, id", clips=spool.clips())
    if len(joined) < len(rows):
        raise StorageError(
            f"{spool.folder}: lacks audio from {source}. Check that the input does not change "
            "while it is read and that every worker sees this folder at this path, then run again."
        )
    for part in joined.parts():
        files = zip(*(part[f"_file_{n}"].to_pylist() for n in range(count)), strict=True)
        outcomes = zip(*(_outcomes(part[f"_outcome_{n}"]) for n in range(count)), strict=True)
        utterances = zip(part["id"].to_pylist(), part["_split"].to_pylist(), files, outcomes, strict=True)
        kept = part.filter([admit(*utterance, source.options, account) for utterance in utterances])
        for split in kept["_split"].unique().to_pylist():
            splits[split].append(_complete(source, kept.filter(pc.equal(kept["_split"], split)), spool))
    return splits


def _outcomes(column: pa.ChunkedArray) -> Iterator[Outcome]:
    return map(Outcome, *(field.to_pylist() for field in column.flatten()), strict=True)


def _complete(source: Source[Any], rows: pa.Table, spool: Spool) -> pa.Table:
    names = source.audio_columns()
    frames, rates = (pc.struct_field(rows["_outcome_0"], field) for field in ("frames", "rate"))
    columns = {name: rows[name] for name in source.schema().names}
    columns |= {"duration": frames.to_numpy() / rates.to_numpy(), FRAMES: frames, RATE: rates}
    columns |= {hash_column(name): pc.struct_field(rows[f"_outcome_{n}"], "hash") for n, name in enumerate(names)}
    in_place = [column(name) for name in names for column in (path_column, size_column)]
    places = spooled_columns(len(names)) if spool.encoding.audio_format else in_place
    return pa.table(columns | {name: rows[name] for name in places})
