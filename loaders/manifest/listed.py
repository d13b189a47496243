"""What every format's reader yields: an utterance whose audio has been named, but not yet looked for."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.errors import DamageError

BESIDE = ("", "clips")  # Common Voice keeps its audio in clips/
WORKING_FOLDER = "<working folder>"
BESIDE_OR_HERE = ("", WORKING_FOLDER)  # for toolkits that open paths as they are written


class Reference(NamedTuple):
    path: str
    bases: tuple[str, ...] = BESIDE  # where a relative path may start, seen from the manifest
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    counts_samples: bool = False  # or else `start` and `end` are seconds
    part: str | range | None = None  # of an archive: a member's name, or the bytes that hold the audio

    def cut(self, start: float, end: float | None, channel: int | None = None) -> Reference:
        if end is not None and start >= end:
            raise DamageError(f"it ends at {end:g}, which is not after its start at {start:g}")
        return Reference(self.path, self.bases, start, end, channel, self.counts_samples, self.part)


@dataclass(slots=True)
class ListedUtterance:
    place: str  # for messages, such as "line 7"
    id: str | None  # None: name it after its audio
    audio: Reference
    text: str | None
    speaker_id: str | None = None
    extras: dict[str, Any] = field(default_factory=dict)  # may hold `raw_text`
    more_audio: dict[str, Reference] = field(default_factory=dict)  # by audio column


def seconds(value: Any, name: str) -> float:
    try:
        if not isinstance(value, bool) and 0 <= (number := float(value)) < 1e9:
            return number
    except TypeError, ValueError:
        pass
    raise DamageError(f"its {name} is {value!r}, but must be a number, 0 or more")


def as_text(value: Any, name: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        raise DamageError(f"its {name} is {value!r:.40}, but must be a string")
    return str(value)


def refuse_command(kind: str) -> DamageError:
    return DamageError(
        "its audio is a command, and commands are never run. Run it yourself, save the audio, and put that file's "
        f"path in {kind}; SPHERE, FLAC and MP3 files can be named directly"
    )
