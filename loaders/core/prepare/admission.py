"""Which utterances are kept, once their audio has been read."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..audio import Audio, Remark
from ..corpus import TOO_LONG, TOO_SHORT, Note, Omission, Options, damage
from ..errors import DamageError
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
        lengths = audio.frames, audio.rate, audio.source_seconds
        return cls(*lengths, audio.channels, audio.hash, audio.codec, audio.gain, int(audio.remarks))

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


def are_plain(columns: Sequence[pa.ChunkedArray], options: Options) -> np.ndarray:
    """By the OUTCOME of each audio column: the rows that `admit` need not see, as it would keep them without a word."""
    sides = [Outcome(*column.flatten()) for column in columns]
    frames, rates = np.asarray(sides[0].frames), np.asarray(sides[0].rate)
    plain = frames >= (options.min_duration or 0) * rates + 1  # a damaged clip has no frames
    if options.max_duration is not None:
        plain &= frames <= options.max_duration * rates - 1
    for side in sides:
        plain &= np.asarray(side.remarks) | _ROUTINE == _ROUTINE
        plain &= np.all(np.equal(side[:4], sides[0][:4]), axis=0)
    return plain
