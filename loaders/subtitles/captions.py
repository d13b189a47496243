"""SRT and WebVTT."""

import html
import re
from collections.abc import Iterator
from itertools import batched, pairwise
from typing import NamedTuple

from ..core.errors import DamageError
from .cues import Cue

_TIME = r"(?:\d{1,3}:)?\d\d:\d\d[.,]\d+"
_TIMING = rf"[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME}).*"
_LIKE_TIMING = re.compile(r"[ \t]*-?(?:[\d:.,]+[ \t]*-->|\d+:\d\d:\d\d[.,]\d|\d\d:\d\d\.\d{3})")
_NOT_A_CUE = re.compile(rf"(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b.*(?:\n(?!{_TIMING}).+)*|(?!.*-->).+(?=\n{_TIMING}))")
_NUMBER = re.compile(r"^[ \t]*\d+\s*\Z", re.MULTILINE)  # of the cue that follows
_WORD_TIME = re.compile(rf"<{_TIME}>")
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>")
_STYLING = re.compile(
    r"<rt\b.*?</rt>|</?\s*(?:[biuscv]|font|lang|ruby|span|em|strong)(?:[.\s][^<>]*)?>|\{\\[^}]*\}|\{/?[biu]\}",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"\n|\\N|<br\s*/?>")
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
    for number, line in enumerate(text.split("\n"), 1):
        if _LIKE_TIMING.match(line) and not re.match(_TIMING, line):
            raise DamageError(f"line {number} has {line!r:.50}. Write times as in 00:01:02,500 --> 00:01:04,000")
    is_vtt = text.lstrip().startswith("WEBVTT")
    head, *parts = re.split(rf"(?m)^{_TIMING}", _WORD_TIME.sub("", _NOT_A_CUE.sub("", text) if is_vtt else text))
    if head.strip() and not (parts or is_vtt):
        raise DamageError("it has no line of times, such as 00:01:02,500 --> 00:01:04,000")
    if _NUMBER.search(head):
        parts[2:-1:3] = [_NUMBER.sub("", body) for body in parts[2:-1:3]]
    for start, end, body in batched(parts, 3, strict=True):
        lines = [(plain, raw.strip()) for raw in _LINE_BREAK.split(body) if (plain := _plain(raw))]
        yield _Caption(_seconds(start), _seconds(end), [line for line, _ in lines], [raw for _, raw in lines])


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**place for place, part in enumerate(parts)), 3)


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
