"""NIST's STM files, and the JSON of Whisper and its ports."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ..core.corpus.families.stm import STM_FORM, STM_LINE, StmLine
from ..core.errors import DamageError
from .cues import Cue

_WHISPER = re.compile(r'"(?:segments|chunks|transcription)"\s*:\s*\[|\A\s*\[\s*\{[^{}]*"start"')


def read_stm(text: str) -> Iterator[Cue]:
    recording = None
    for number, written in enumerate(map(str.strip, text.split("\n")), 1):
        if match := re.fullmatch(STM_LINE, written):
            line = StmLine.of(match)
            if line.file != (recording := recording or line.file):
                raise DamageError(f"line {number} is of {line.file}, not {recording}. Give each recording its own file")
            said = None if line.is_ignored else line.words
            yield Cue(line.start, line.end, said, match[7] or "", line.speaker, line.channel)
        elif written and not written.startswith(";;"):
            raise DamageError(f"line {number} is not `{STM_FORM}`, with times in seconds")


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
