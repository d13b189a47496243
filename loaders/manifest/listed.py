"""What every format's reader yields: an utterance whose audio has been named, but not yet looked for."""

import re
from typing import Any

import msgspec

from ..core.archives import File
from ..core.errors import DamageError

BESIDE = ("", "clips", "wavs")
WORKING_FOLDER = "<working folder>"
BESIDE_OR_HERE = ("", WORKING_FOLDER)  # for toolkits that open paths as they are written

_IN_ARK = re.compile(r"(.+\.ark):(\d+)(\[.*\])?")


class Reference(msgspec.Struct, frozen=True):
    path: str
    bases: tuple[str, ...] = BESIDE  # where a relative path may start, seen from the manifest
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    counts_samples: bool = False  # or else `start` and `end` are seconds
    # Of a tar, a member's name or the bytes that hold it; of an ark, an offset; of the manifest itself, the audio.
    part: str | range | int | File | None = None
    may_be_cut: bool = False  # as in `Clip`

    @classmethod
    def parse(cls, path: str, bases: tuple[str, ...]) -> Reference:
        """A path, or Kaldi's `file.ark:offset`."""
        if ".ark:" not in path or not (match := _IN_ARK.fullmatch(path)):
            return cls(path, bases)
        if match[3]:
            raise DamageError(f"its audio has the range {match[3]}. Give that in seconds, in `segments`")
        return cls(match[1], bases, part=int(match[2]))

    def cut(self, start: float, end: float | None, **more: Any) -> Reference:
        if end is not None and start >= end:
            raise DamageError(f"it ends at {end:g}, which is not after its start at {start:g}")
        return msgspec.structs.replace(self, start=start, end=end, **more)

    def cut_samples(self, first: Any, last: Any) -> Reference:
        """As SpeechBrain does: without a stop, or with one that equals the start, it runs to the end."""
        start, stop = seconds(first, "start"), seconds(first if last is None else last, "stop")
        if start % 1 or stop % 1 or 0 < stop - start < 80:  # 80 samples are 10 ms at most
            raise DamageError(
                f"start and stop are {first} and {last}, but SpeechBrain counts samples. "
                "For seconds, add --set start_column=start --set end_column=stop"
            )
        return self.cut(start, None if stop == start else stop, counts_samples=True)


class ListedUtterance(msgspec.Struct):
    place: str  # for messages, such as "line 7"
    id: str | None  # None: name it after its audio
    audio: Reference
    text: str | None
    speaker_id: str | None = None
    extras: dict[str, Any] = {}  # may hold `raw_text`
    more_audio: dict[str, Reference] = {}  # by audio column
    text_file: Reference | None = None  # in place of `text`


def seconds(value: Any, name: str) -> float:
    try:
        if not isinstance(value, bool) and 0 <= (number := float(value)) < 1e9:
            return number
    except TypeError, ValueError:
        pass
    raise DamageError(f"its {name} is {value!r}, but must be a number, 0 or more")


def refuse_command(kind: str) -> DamageError:
    return DamageError(
        "its audio is a command, and commands are never run. Run it yourself, save the audio, and put that file's "
        f"path in {kind}; SPHERE, FLAC and MP3 files can be named directly"
    )
