"""Which utterances are kept. Converting and `load_dataset` both decide here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

import pyarrow as pa

from ..audio import Audio, Remark, codec_of
from ..corpus import TOO_LONG, TOO_SHORT, Note, Omission, Options, Source, Utterance, Workspace, damage
from ..errors import DamageError
from ..tables import DiskDict
from .account import Account

_ROUTINE = (Remark.RESAMPLED | Remark.MIXED_DOWN).value  # these are only counted


class Outcome(NamedTuple):
    """What rendering a clip has shown."""

    frames: int = 0
    rate: int = 0
    source_seconds: float = 0.0
    channels: int = 0
    hash: int = 0
    codec: str = ""
    gain: float = 0.0
    remarks: int = 0
    damage: str | None = None

    @classmethod
    def of(cls, audio: Audio | DamageError) -> Self:
        if isinstance(audio, DamageError):
            return cls(damage=str(audio).encode(errors="replace").decode())
        lengths, codec = (audio.frames, audio.rate, audio.source_seconds), codec_of(audio.data).name
        return cls(*lengths, audio.channels, audio.hash, codec, audio.gain, audio.remarks.value)

    @property
    def duration(self) -> float:
        return self.frames / self.rate


_TYPES = (
    pa.int64(),
    pa.int32(),
    pa.float64(),
    pa.uint8(),
    pa.uint64(),
    pa.string(),
    pa.float32(),
    pa.uint8(),
    pa.string(),
)
OUTCOME = pa.struct(zip(Outcome._fields, _TYPES, strict=True))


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
        if outcome.damage or outcome[:4] != first[:4]:
            omission = omission or damage(file, outcome.damage or _mismatch(outcome, first), utterance_id, split)
    if not omission and options.min_duration is not None and first.duration < options.min_duration:
        omission = Omission(utterance_id, split, TOO_SHORT)
    if not omission and options.max_duration is not None and first.duration > options.max_duration:
        omission = Omission(utterance_id, split, TOO_LONG)
    if omission:
        account.record(omission)
    elif notable := reduce(or_, (outcome.remarks for outcome in outcomes)) & ~_ROUTINE:
        for remark in Remark(notable):
            account.record(Note(remark.topic, utterance_id))
    return not omission


def _mismatch(one: Outcome, other: Outcome) -> str:
    if one[:3] == other[:3]:
        return f"it and its other side have {one.channels} and {other.channels} channels"
    lengths = " and ".join(f"{each.source_seconds:.5f} s at {each.rate} Hz" for each in (one, other))
    return f"it and its other side differ in length: {lengths}"
