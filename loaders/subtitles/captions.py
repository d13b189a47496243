"""SRT and WebVTT. pysubs2 reads their cues, once what it would take for text or for times is out of the way."""

import html
import re
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..core.errors import DamageError
from .cues import Cue

_TIME = r"(?:\d{1,2}:)?\d\d:\d\d[.,]\d+"
_TIMING = rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}"
_LIKE_TIMING = re.compile(r"[ \t]*-?(?:[\d:.,]+[ \t]*-->|\d+:\d\d:\d\d[.,]\d|\d\d:\d\d\.\d{3})")
_NUMBER = re.compile(rf"^[ \t]*\d+\s*\n(?={_TIMING})", re.MULTILINE)
_NOT_A_CUE = re.compile(rf"(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b.*(?:\n(?!{_TIMING}).+)*|(?!.*-->).+(?=\n{_TIMING}))")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>")
_STYLING = re.compile(
    r"<rt\b.*?</rt>|</?\s*(?:[biuscv]|font|lang|ruby|span|em|strong)(?:[.\s][^<>]*)?>|\{\\[^}]*\}|\{/?[biu]\}",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"\\N|<br\s*/?>")
_ENTITY = re.compile(r"&#?\w+;")
_TOUCHING = 0.05  # seconds


class _Caption(NamedTuple):
    start: float
    end: float
    lines: list[str]
    raw_lines: list[str]


def read_captions(text: str) -> Iterator[Cue]:
    captions = list(_captions(text))
    carried = [0, *(_carried_lines(before, caption) for before, caption in pairwise(captions))]
    growing = sum(0 < count < len(caption.lines) for count, caption in zip(carried, captions, strict=False))
    is_rolling = 4 * growing >= len(captions)  # or else a line that comes again has been said again
    for count, (start, end, lines, raw_lines) in zip(carried, captions, strict=False):
        if not (skipped := count * is_rolling) or skipped < len(lines):
            raw_text = "\n".join(raw_lines[skipped:])
            voices = {_plain(name) for name in _VOICE.findall(raw_text)}
            yield Cue(start, end, " ".join(lines[skipped:]), raw_text, voices.pop() if len(voices) == 1 else None)


def _captions(text: str) -> Iterator[_Caption]:
    from pysubs2 import SSAFile

    timings = [(number, line) for number, line in enumerate(text.split("\n"), 1) if _LIKE_TIMING.match(line)]
    for number, line in timings:
        if not re.match(_TIMING, line):
            raise DamageError(f"line {number} has {line!r:.50}. Write times as in 00:01:02,500 --> 00:01:04,000")
    if not timings and text.strip() and not text.lstrip().startswith("WEBVTT"):
        raise DamageError("it has no line of times, such as 00:01:02,500 --> 00:01:04,000")
    is_numbered = bool((first := _NUMBER.search(text)) and not re.search(_TIMING, text[: first.start()]))
    if text.lstrip().startswith("WEBVTT"):
        text = _NOT_A_CUE.sub("", text)
    text = _WORD_TIME.sub("", _NUMBER.sub("", text) if is_numbered else text)
    text = re.sub(rf"^{_TIMING}", lambda match: _with_hours(match[0]), text, flags=re.MULTILINE)
    with warnings.catch_warnings(action="ignore"):
        events = SSAFile.from_string(text, "srt", keep_html_tags=True)
    if len(events) != len(timings):
        raise DamageError("a line of its text holds two times, and so looks like the start of a cue. Reword it")
    for event in events:
        lines = [(plain, raw.strip()) for raw in _LINE_BREAK.split(event.text) if (plain := _plain(raw))]
        yield _Caption(event.start / 1000, event.end / 1000, [line for line, _ in lines], [raw for _, raw in lines])


def _with_hours(timing: str) -> str:
    return " --> ".join("00:" * (time.count(":") == 1) + time.strip() for time in timing.split("-->"))


def _plain(line: str) -> str:
    unescaped = _ENTITY.sub(lambda match: html.unescape(match[0]), _STYLING.sub("", line))
    return " ".join(unescaped.replace("\u200e", "").replace("\u200f", "").split())


def _carried_lines(before: _Caption, caption: _Caption) -> int:
    """How many of its first lines were the last of the caption before. It has a new one, if it can have."""
    for count in range(min(len(before.lines), len(caption.lines) - 1), 0, -1):
        if before.lines[-count:] == caption.lines[:count]:
            return count
    is_echo = before.lines[-len(caption.lines) :] == caption.lines and caption.start <= before.end + _TOUCHING
    return len(caption.lines) if is_echo else 0
