"""Rows rendered as they are asked for. A part is what `datasets` calls a shard: it deals them to workers and ranks."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, Self

import pyarrow as pa

from ..archives import CompressedTarMember, File, TarReader, read_ahead
from ..audio import Audio, Encoding, Segment
from ..corpus import DAMAGED, Note, Source, Utterance
from ..errors import DamageError
from ..format import StoredAudio
from ..prepare import Account, Job, Rendered, Scanner, by_archive, objection, run_job, select
from ..workers import in_groups
from .lineup import Lineup, Run
from .row_format import RowFormat

log = logging.getLogger(__name__)

_PARTS = 128  # divisible by the usual numbers of ranks and workers
_BATCH_ROWS = 8
_BATCH_UTTERANCES = 1024
_READ_AHEAD = 4 << 20

_Result = tuple[Utterance, list[Audio | DamageError]]


@dataclass(frozen=True)
class Part:
    source: Source[Any]
    row_format: RowFormat
    skip_damaged: bool
    run: Run

    def tables(self) -> Iterator[pa.Table]:
        account, schema = Account(), self.source.schema()
        kept: list[tuple[dict[str, Any], list[bytes]]] = []

        def table() -> pa.Table:
            rows, audio = zip(*kept, strict=True)
            kept.clear()
            return self.row_format.table(pa.Table.from_pylist(rows, schema), audio)

        for utterance, results in self._results():
            files = [clip.file.path for clip in utterance.clips]
            outcomes = [(r.frames, r.rate, r.source_seconds) if isinstance(r, Audio) else str(r) for r in results]
            if omission := objection(utterance.id, utterance.split, files, outcomes, self.source.options):
                account.record(omission)
                if not self.skip_damaged:
                    Account([omission]).refuse_damage(self.source)
                continue
            audio = [result for result in results if isinstance(result, Audio)]
            if audio[0].note:
                account.record(Note(audio[0].note, utterance.id))
            kept.append((utterance.row() | {"duration": audio[0].frames / audio[0].rate}, [a.data for a in audio]))
            if len(kept) == _BATCH_ROWS:
                yield table()
        if kept:
            yield table()
        has_damage = any(omission.reason == DAMAGED for omission in account.omissions)
        log_summary(self.source, account, logging.WARNING if has_damage else logging.INFO)

    def _results(self) -> Iterator[_Result]:
        """Each utterance as soon as all of its audio columns have been rendered."""
        lined_up, open_tar = self.run.utterances(), cache(TarReader)
        # The two sides of pairs can lie in different orders, and a tar cannot go back for the next batch.
        size = _BATCH_UTTERANCES if len(self.row_format.audio_columns) == 1 else None
        while utterances := {utterance.id: utterance for utterance in islice(lined_up, size)}:
            yield from self._joined(utterances, self._rendered(utterances.values(), open_tar))

    def _joined(self, utterances: dict[str, Utterance], rendered: Iterator[Rendered]) -> Iterator[_Result]:
        waiting: dict[str, dict[tuple[File, Segment], Audio | DamageError]] = defaultdict(dict)
        for file, segment, result in rendered:
            utterance, results = utterances[segment.utterance_id], waiting[segment.utterance_id]
            results[file, segment] = result
            if len(results) == len(set(needs := _needs(utterance))):
                del waiting[utterance.id]
                yield utterance, [results[need] for need in needs]

    def _rendered(self, utterances: Iterable[Utterance], open_tar: Callable[[File], TarReader]) -> Iterator[Rendered]:
        jobs: dict[File, Job] = {}
        for file, segment in dict.fromkeys(chain.from_iterable(map(_needs, utterances))):
            jobs.setdefault(file, Job(file, [])).segments.append(segment)
        # In the utterances' order, not the files', or one side of a pair would wait for the other.
        free = (job for job in jobs.values() if not isinstance(job.file, CompressedTarMember))
        sealed = (
            job._replace(data=open_tar(archive).read(job.file))
            for archive, its_jobs in by_archive(jobs.values())[1].items()
            for job in its_jobs
        )
        for job in chain(_read_ahead(free), sealed):
            yield from run_job(job, self._encoding(job.file))

    def _encoding(self, file: File) -> Encoding:
        """A row is about to be decoded, so only audio that is compressed already is worth having as FLAC."""
        may_be_copied = isinstance(file, StoredAudio) or file.path.lower().endswith(".flac")
        return Encoding(self.source.options.sampling_rate, self.row_format.audio_format if may_be_copied else "wav")

    def __deepcopy__(self, memo: object) -> Self:
        """`datasets` copies its shards for many a step, and nothing ever changes a part."""
        return self


def plan_parts(
    source: Source[Any], row_format: RowFormat, workspace: Scanner, skip_damaged: bool
) -> dict[str, list[Part]]:
    """A compressed tar can only be read from its start, so each makes one part."""
    account = Account()
    groups: dict[str, dict[frozenset[File], Lineup]] = defaultdict(lambda: defaultdict(Lineup))
    for utterance in select(source, workspace, account):
        tars = frozenset(clip.file.parent for clip in utterance.clips if isinstance(clip.file, CompressedTarMember))
        groups[utterance.split][tars].add(utterance)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, set(groups))
    log_summary(source, account)
    parts = {}
    for split in filter(groups.__contains__, source.known_splits() or sorted(groups)):
        lineups = sorted(groups[split].items(), key=lambda group: bool(group[0]))
        runs = (run for tars, lineup in lineups for run in lineup.cut(1 if tars else _PARTS))
        parts[split] = [Part(source, row_format, skip_damaged, run) for run in runs]
    return parts


def log_summary(source: Source[Any], account: Account, level: int = logging.WARNING) -> None:
    for line in account.summary():
        log.log(level, "%s: %s", source.name, line)


def _read_ahead(jobs: Iterable[Job]) -> Iterator[Job]:
    """A shuffled stream reads many parts in turn, so each holds what it has fetched, and fetches only its own."""
    for group in in_groups(jobs, lambda job: job.file.size, _READ_AHEAD):
        _held = read_ahead(job.file for job in group if job.file.size <= _READ_AHEAD)
        yield from group
        del _held


def _needs(utterance: Utterance) -> list[tuple[File, Segment]]:
    return [(file, Segment(utterance.id, start, end, channel)) for file, start, end, channel in utterance.clips]
