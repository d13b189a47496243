"""A source as tables of rows, with its audio encoded in a spool."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ..audio import AudioFormat, Encoding, Segment
from ..corpus import Source, Utterance
from ..storage import Folder
from ..tables.paged import PagedTable
from ..workers import Task, Workers
from .account import Account
from .backlog import Backlog
from .roster import Roster
from .scanner import Scanner
from .selection import select
from .spool import Spool, piece_key

_BATCH = 4096


@dataclass(frozen=True)
class Prepared:
    """Each table is sorted by id. After the source's columns come FRAMES, RATE, the hash and the piece columns."""

    splits: dict[str, PagedTable]
    spool: Spool
    account: Account


def prepare(
    source: Source[Any],
    scratch: Folder,
    workers: Workers,
    audio_format: AudioFormat | None = "flac",
    seed: int = 0,
    skip_damaged: bool = False,
    accept_trimmed: bool = False,
) -> Prepared:
    """Called again with the same arguments, it does only the work that is missing from `scratch`.

    With no `audio_format`, nothing is encoded, and the tables give the source files' paths and sizes instead of pieces.
    With `accept_trimmed`, pieces that were trimmed off the spool count as done, though they can no longer be read.
    """
    spool = Spool(scratch / "spool", Encoding(source.options.sampling_rate, audio_format), seed)
    if not accept_trimmed:
        spool.forget_short_reels()
    account, roster = Account(), Roster(source, spool)
    # With a limit, most audio is not wanted, and which is cannot be known before all has been listed.
    workspace = Scanner(scratch, workers, None if source.options.limit else spool)
    backlog = Backlog(spool, scratch, workers.count)
    workers.run("Encoding", _tasks(select(source, workspace, account), roster, spool, backlog))
    splits = roster.tables(account)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(splits))
    return Prepared(splits, spool, account)


def _tasks(utterances: Iterator[Utterance], roster: Roster, spool: Spool, backlog: Backlog) -> Iterator[Task[None]]:
    """As soon as they are known, so that workers encode while the rest of the source is being read."""
    done = None
    while batch := list(islice(utterances, _BATCH)):
        done = done or spool.keys()  # by now, listing the tars has filled the spool
        clips = [
            (file, Segment(utterance.id, start, end, channel))
            for utterance in batch
            for file, start, end, channel in utterance.clips
        ]
        keys = np.fromiter((piece_key(*clip) for clip in clips), np.uint64, len(clips))
        roster.add(batch, list(keys.reshape(len(batch), -1).T))
        for number in np.flatnonzero(~done.has(keys)).tolist():
            yield from backlog.add(*clips[number])
    yield from backlog.finish()
