"""A source as tables of rows, with its audio encoded in a spool."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, compress, starmap
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ..archives import File
from ..audio import KEEP, Remark, Segment, codec_of_name
from ..corpus import Source, Utterance
from ..errors import DataError
from ..storage import Folder
from ..tables import DiskDict, Table, lacks
from ..workers import Workers
from .account import Account
from .admission import Outcome
from .encoding import encoding_tasks
from .filtering import RowFilter
from .rows import PreparedSplit, Rows, stored_schema
from .scanner import Scanner
from .selection import select
from .spool import Spool, clip_key

_BATCH = 4096


@dataclass(frozen=True)
class Prepared:
    splits: dict[str, PreparedSplit]
    schema: pa.Schema
    spool: Spool
    account: Account


def prepare(
    source: Source[Any], spool: Spool, scratch: Folder, workers: Workers, skip_damaged: bool, where: str | None = None
) -> Prepared:
    """It does only the work that is missing from `spool` and `scratch`."""
    account, pairs = Account(), DiskDict[int, Sequence[Utterance]]()
    workers.chores = [lambda: Table([pa.table({"id": [""]})])]  # the imports behind a first table take 0.3 s
    # With a limit, most audio is not wanted, and which is cannot be known before all has been listed.
    utterances = select(source, Scanner(scratch, workers, None if source.options.limit else spool), account)

    row_filter = RowFilter(where, source, spool.encoding, account)

    def batches() -> Iterator[Sequence[Utterance]]:
        for batch in batched(
            _fit_to_keep(utterances) if spool.encoding.audio_format == KEEP else utterances, _BATCH, strict=False
        ):
            if kept := row_filter.before_encoding(batch):
                if kept[0].more_audio:
                    pairs[len(pairs)] = kept
                yield kept

    rows = _encode(source, ([(each, each.segments()) for each in batch] for batch in batches()), spool, workers)
    if pairs and any(len({side.gain for side in sides}) > 1 for sides in rows.outcomes()):
        again = map(_with_one_gain, chain.from_iterable(pairs.values()), rows.outcomes(), strict=True)
        rows = _encode(source, batched(again, _BATCH, strict=False), spool, workers)
    tables, codecs = rows.admitted(account, row_filter.after_encoding)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(tables))
    splits = {}
    for name in filter(tables.__contains__, source.known_splits() or list(tables)):
        if len(codecs[name]) > 1:
            raise _mixture(f"{source}", name, *sorted(codecs[name])[:2])
        splits[name] = PreparedSplit(tables[name], *codecs[name])
    return Prepared(splits, stored_schema(source, spool.encoding), spool, account)


type _Wanted = tuple[Utterance, list[tuple[File, Segment]]]


def _encode(source: Source[Any], batches: Iterable[Sequence[_Wanted]], spool: Spool, workers: Workers) -> Rows:
    def missing_clips() -> Iterator[tuple[File, Segment]]:
        done = None
        for batch in batches:
            done = spool.keys() if done is None else done  # by now, listing the tars has filled the spool
            clips = [clip for _, its_clips in batch for clip in its_clips]
            keys = np.fromiter(starmap(clip_key, clips), np.uint64)
            yield from compress(clips, lacks(done, keys).tolist())
            rows.add([utterance for utterance, _ in batch], [file for file, _ in clips], keys)

    rows, tasks = Rows(source, spool), encoding_tasks(missing_clips(), spool, workers.count)
    workers.run("Encoding", list(tasks) if spool.encoding.audio_format == KEEP else tasks)  # its refusals come first
    return rows


def _with_one_gain(pair: Utterance, sides: Sequence[Outcome]) -> _Wanted:
    """Each side chose a gain by itself, since they may lie in different archives. With the least, none is clipped."""
    gain = min((side.gain for side in sides if not side.remarks & Remark.SILENT), default=0.0)
    clips = zip(pair.segments(), sides, strict=True)
    return pair, [
        (file, segment if side.gain == gain else replace(segment, gain=gain)) for (file, segment), side in clips
    ]


def _fit_to_keep(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
    """As far as names and times can tell."""
    codecs: dict[str, str] = {}
    for utterance in utterances:
        for clip in utterance.clips:
            if clip.start and not clip.may_be_cut:
                raise DataError(
                    f"{clip.file.path}: cannot be kept as it is, since {utterance.id} is only a part of it. "
                    "Use --audio flac or opus."
                )
            if (codec := codec_of_name(clip.file.path)) and codecs.setdefault(
                utterance.split, codec.name
            ) != codec.name:
                raise _mixture(clip.file.path, utterance.split, codec.name, codecs[utterance.split])
        yield utterance


def _mixture(subject: str, split: str, one: str, other: str) -> DataError:
    return DataError(
        f"{subject}: the split {split} has both {one} and {other} files, and its shards need one kind. "
        "In place of --audio keep, use --audio flac or opus."
    )
