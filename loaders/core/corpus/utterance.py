"""What a source yields: utterances, and a record of whatever else it met."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..archives import File
from ..audio import Segment

DAMAGED = "damaged"
NO_AUDIO = "audio not in this copy"
NO_TEXT = "published without a transcript"
NO_WORDS = "no words"
TOO_SHORT, TOO_LONG = "shorter than min_duration", "longer than max_duration"
UNMENTIONED = "no transcript mentions it"


class Clip(NamedTuple):
    """Audio that has not been read yet."""

    file: File
    start: float = 0.0  # seconds
    end: float | None = None
    channel: int | None = None  # None takes them all
    raw_rate: int | None = None  # of a file that has no header
    may_be_cut: bool = False  # the file may already be just this stretch, or just this channel
    follows_video: bool = False  # the times are a player's, and do not count from the first sample


@dataclass(slots=True)
class Utterance:
    id: str
    split: str
    audio: Clip
    text: str | None
    raw_text: str | None
    speaker_id: str | None
    extras: dict[str, Any] = field(default_factory=dict)
    more_audio: tuple[Clip, ...] = ()  # aligned with `audio`, one for each further audio column

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.audio, *self.more_audio

    def segments(self) -> list[tuple[File, Segment]]:
        return [(clip.file, Segment(self.id, *clip[1:])) for clip in (self.audio, *self.more_audio)]

    def row(self) -> dict[str, Any]:
        """Every column but the audio and its duration."""
        common = {"id": self.id, "text": self.text, "raw_text": self.raw_text, "speaker_id": self.speaker_id}
        return common | self.extras


class Omission(NamedTuple):
    """Something left out. Damage that hides what was lost, such as a cut-off archive, has no id."""

    id: str | None
    split: str | None
    reason: str
    file: str | None = None
    cause: str | None = None
    format: str | None = None  # where only one output format lacks it


class Note(NamedTuple):
    """Worth telling the user, though nothing was left out."""

    topic: str
    subject: str
    examples: int | None = 3  # how many subjects a summary shows


type Finding = Utterance | Omission | Note


def damage(file: str, cause: object, utterance_id: str | None = None, split: str | None = None) -> Omission:
    return Omission(utterance_id, split, DAMAGED, file, str(cause))
