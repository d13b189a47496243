"""Which utterances are kept. Converting and `load_dataset` both decide here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa

from ..audio import Audio
from ..corpus import TOO_LONG, TOO_SHORT, Note, Omission, Options, Source, Utterance, Workspace, damage
from ..errors import DamageError
from ..tables import DiskDict
from .account import Account


class Outcome(NamedTuple):
    """What rendering a clip has shown."""

    frames: int = 0
    rate: int = 0
    source_seconds: float = 0.0
    hash: int = 0
    note: str | None = None
    damage: str | None = None

    @classmethod
    def of(cls, audio: Audio | DamageError) -> Self:
        if isinstance(audio, DamageError):
            return cls(damage=str(audio).encode(errors="replace").decode())
        return cls(audio.frames, audio.rate, audio.source_seconds, audio.hash, audio.note)

    @property
    def duration(self) -> float:
        return self.frames / self.rate


OUTCOME = pa.struct(
    zip(Outcome._fields, (pa.int64(), pa.int32(), pa.float64(), pa.uint64(), pa.string(), pa.string()), strict=True)
)


def select(source: Source[Any], workspace: Workspace, account: Account) -> Iterator[Utterance]:
    """All that can be decided without reading audio."""
    seen = DiskDict[str, None]()
    limited: dict[str, list[Utterance]] = defaultdict(list)
    for finding in source.utterances(workspace):
        if not isinstance(finding, Note) and not source.wants(finding.split):
            continue
        if not isinstance(finding, Utterance):
            account.record(finding)
        elif not seen.add(f"{finding.split}/{finding.id}", None):
            cause = f"the id {finding.id} is listed more than once"
            account.record(damage(finding.audio.file.path, cause, finding.id, finding.split))
        elif source.options.limit and (limit := source.options.limit_for(finding.split)):
            limited[finding.split].append(finding)
            if len(limited[finding.split]) > 2 * limit:
                _keep_first(limited[finding.split], limit, account)
        else:
            yield finding
    for split, utterances in limited.items():
        _keep_first(utterances, source.options.limit_for(split), account)
        yield from utterances


def _keep_first(utterances: list[Utterance], limit: int | None, account: Account) -> None:
    utterances.sort(key=lambda utterance: utterance.id)
    for utterance in utterances[limit:]:
        account.record(Omission(utterance.id, utterance.split, "over the limit"))
    del utterances[limit:]


def admit(
    utterance_id: str, split: str, files: Sequence[str], outcomes: Sequence[Outcome], options: Options, account: Account
) -> bool:
    """Whether an utterance is kept, now that the audio in each of its files has been read."""
    first, omission = outcomes[0], None
    for file, outcome in zip(files, outcomes, strict=True):
        if outcome.damage or outcome[:3] != first[:3]:
            lengths = " and ".join(f"{each.source_seconds:.5f} s at {each.rate} Hz" for each in (outcome, first))
            cause = outcome.damage or f"it and its other side differ in length: {lengths}"
            omission = omission or damage(file, cause, utterance_id, split)
    if not omission and options.min_duration is not None and first.duration < options.min_duration:
        omission = Omission(utterance_id, split, TOO_SHORT)
    if not omission and options.max_duration is not None and first.duration > options.max_duration:
        omission = Omission(utterance_id, split, TOO_LONG)
    if omission:
        account.record(omission)
    elif first.note:
        account.record(Note(first.note, utterance_id))
    return not omission
