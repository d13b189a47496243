"""Rows rendered as they are asked for. A part is what `datasets` calls a shard: it deals them to workers and ranks."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import batched, chain, groupby, islice
from typing import Any, Self

import pyarrow as pa

from ..archives import CompressedTarMember, File, TarReader
from ..audio import KEEP, Audio, Encoding, Segment, codec_of_name
from ..corpus import DAMAGED, Corpus, Source, Utterance, Workspace
from ..errors import DamageError
from ..prepare import Account, Outcome, admit, jobs_for, render_jobs, select, with_data
from .packed import UtterancePacker
from .row_format import RowFormat

log = logging.getLogger(__name__)

PARTS = 128  # divisible by the usual numbers of ranks and workers
_ROWS_PER_TABLE = 8
_BATCH = 1024
_NO_TARS = frozenset[File]()

type Plan = dict[str, list[Iterable[Utterance]]]  # by split, the utterances of each part
type _Results = list[Audio | DamageError]


@dataclass(frozen=True)
class Part:
    source: Source[Any]
    row_format: RowFormat
    skip_damaged: bool
    utterances: Iterable[Utterance]  # in the order in which their audio lies

    def tables(self) -> Iterator[pa.Table]:
        account, schema = Account(), self.source.schema()
        for group in batched(self._admitted(account), _ROWS_PER_TABLE, strict=False):
            rows, audio = zip(*group, strict=True)
            yield self.row_format.table(pa.Table.from_pylist(rows, schema), audio)
        has_damage = any(omission.reason == DAMAGED for omission in account.omissions)
        log_summary(self.source, account, logging.WARNING if has_damage else logging.INFO)

    def _admitted(self, account: Account) -> Iterator[tuple[dict[str, Any], list[bytes]]]:
        utterances, open_tar = iter(self.utterances), cache(TarReader)
        # The two sides of pairs can lie in different orders, and a tar cannot go back for the next batch.
        while batch := list(islice(utterances, _BATCH if len(self.source.audio_columns()) == 1 else None)):
            for each, results in self._rendered(batch, open_tar):
                files, outcomes = [clip.file.path for clip in each.clips], list(map(Outcome.of, results))
                if admit(each.id, each.split, files, outcomes, self.source.options, account):
                    if isinstance(self.source, Corpus) and each.text == Corpus.LATER:
                        each.text = self.source.normalize(str(each.raw_text))
                    yield each.row() | {"duration": outcomes[0].duration}, [audio.data for audio in results]  # type: ignore[union-attr]
                elif not self.skip_damaged:
                    Account(account.omissions[-1:]).refuse_damage(self.source)

    def _rendered(
        self, batch: list[Utterance], open_tar: Callable[[File], TarReader]
    ) -> Iterator[tuple[Utterance, _Results]]:
        """Each utterance as soon as all of its audio columns are."""
        utterances, waiting = {each.id: each for each in batch}, defaultdict[str, dict[tuple[File, Segment], Any]](dict)
        groups = jobs_for(dict.fromkeys(clip for each in batch for clip in each.segments()))
        jobs = chain.from_iterable(with_data(jobs, open_tar(tar)) if tar else jobs for tar, jobs in groups.items())
        for file, segment, result in render_jobs(jobs, self._encoding):
            utterance, results = utterances[segment.utterance_id], waiting[segment.utterance_id]
            results[file, segment] = result
            if len(results) == len(set(clips := utterance.segments())):
                del waiting[utterance.id]
                yield utterance, [results[clip] for clip in clips]

    def _encoding(self, file: File) -> Encoding:
        """A row is about to be decoded, so only audio that is compressed already is worth having as FLAC."""
        encoding = self.row_format.encoding
        may_be_copied = encoding.audio_format == KEEP or codec_of_name(file.path) is encoding.codec
        return encoding if may_be_copied else self._uncompressed

    @cached_property
    def _uncompressed(self) -> Encoding:
        return replace(self.row_format.encoding, audio_format="wav")

    def __deepcopy__(self, memo: object) -> Self:
        """`datasets` copies its shards for many a step, and nothing ever changes a part."""
        return self


def plan_parts(source: Source[Any], workspace: Workspace, skip_damaged: bool) -> Plan:
    """A compressed tar can only be read from its start, so each makes one part."""
    if isinstance(source, Corpus):
        source.defers_text = True
    account, groups = Account(), defaultdict[tuple[str, frozenset[File]], UtterancePacker](UtterancePacker)
    for group, utterances in groupby(select(source, workspace, account), _split_and_tars):
        groups[group].add(utterances)
    if not skip_damaged:
        account.refuse_damage(source)
    account.refuse_missing_splits(source, splits := {split for split, _ in groups})
    log_summary(source, account)
    plan: Plan = {split: [] for split in source.known_splits() or sorted(splits) if split in splits}
    for split, tars in sorted(groups, key=lambda group: bool(group[1])):
        plan[split] += groups.pop((split, tars)).in_reading_order(1 if tars else PARTS)
    return plan


def _split_and_tars(each: Utterance) -> tuple[str, frozenset[File]]:
    if not each.more_audio and type(each.audio.file) is not CompressedTarMember:
        return each.split, _NO_TARS
    return each.split, frozenset(clip.file.parent for clip in each.clips if isinstance(clip.file, CompressedTarMember))


def log_summary(source: Source[Any], account: Account, level: int = logging.WARNING) -> None:
    for line in account.summary():
        log.log(level, "%s: %s", source.name, line)
