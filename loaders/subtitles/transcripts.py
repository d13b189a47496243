"""NIST's STM files, and the JSON of Whisper and its ports."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ..core.errors import DamageError
from .cues import Cue

_STM_LINE = re.compile(r"(\S+)\s+(\S+)\s+(\S+)\s+(\S+)\s+(\S+)(?:\s+<[^<>]*>)?(.*)")
_SIDES = {"A": 0, "B": 1}
_IGNORED = "ignore_time_segment_in_scoring"
_WHISPER = re.compile(r'"(?:segments|chunks|transcription)"\s*:\s*\[|\A\s*\[\s*\{[^{}]*"start"')


def read_stm(text: str) -> Iterator[Cue]:
    """Each line has a recording, a channel, a speaker, a start, an end, perhaps labels, and the words."""
    recording = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith(";;"):
            continue
        if not (match := _STM_LINE.fullmatch(line)):
            raise DamageError(f"line {number} lacks a recording, a channel, a speaker, a start or an end")
        name, side, speaker, start, end, words = match.groups()
        if name != (recording := recording or name):
            raise DamageError(f"line {number} is of {name}, and not of {recording}. Give each recording its own file")
        channel = max(0, int(side) - 1) if side.isdecimal() else _SIDES.get(side.upper())
        said = None if words.strip().lower() == _IGNORED else " ".join(words.split())
        first, last = (_seconds(time, f"line {number}") for time in (start, end))
        yield Cue(first, last, said, words.strip(), speaker, channel)


def is_whisper(text: str) -> bool:
    """Other JSON lies beside recordings too."""
    return bool(_WHISPER.search(text))


def read_whisper(text: str) -> Iterator[Cue]:
    """The original and WhisperX write `segments`, transformers `chunks`, and whisper.cpp `transcription`."""
    try:
        whole = json.loads(text)
    except ValueError as error:
        raise DamageError(f"it is not valid JSON ({error})") from None
    lists = [whole] if isinstance(whole, list) else map(whole.get, ("segments", "chunks", "transcription"))
    segments: list[Any] = next((each for each in lists if isinstance(each, list)), [None])
    for number, segment in enumerate(segments, 1):
        place = f"segment {number}"
        match segment:
            case {"text": str(words), "start": start, "end": end} | {"text": str(words), "timestamp": [start, end]}:
                times = [_seconds(time, place) for time in (start, end)]
            case {"text": str(words), "offsets": {"from": start, "to": end}}:
                times = [_seconds(time, place) / 1000 for time in (start, end)]
            case _:
                raise DamageError(f"{place} lacks a start, an end or a text")
        words = words.encode(errors="replace").decode()  # a token can end within a character
        speaker = None if segment.get("speaker") is None else str(segment["speaker"])
        yield Cue(times[0], times[1], " ".join(words.split()), words, speaker)


def _seconds(value: Any, place: str) -> float:
    try:
        if 0 <= (number := float(value)) < math.inf:
            return number
    except TypeError, ValueError:
        pass
    raise DamageError(f"{place} has the time {value!r}, which must be a number of seconds, 0 or more")
