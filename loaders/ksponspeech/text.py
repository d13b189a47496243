"""KsponSpeech's markup, as a grammar:

line  = (dual | tag | mark | character)*
dual  = "(" spelling ")" "/" "(" speech ")"       one side is kept
tag   = ("b" | "l" | "n" | "o" | "u") "/"          a noise, or speech that was not understood
mark  = "/" | "+" | "*" | a bracket                after a filler, a repeat or an unclear word, which is kept
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

type Transcription = Literal["orthographic", "phonetic"]

_DUAL = re.compile(
    r"""
    \( ([^()]*) \)
    (?: \s*/\s* | [?:!]?(?!\([^()]*\)/\() )  # the slash is sometimes spaced, mistyped or missing
    (?: \( ([^()]*) \) | \( ([^()\s]*) )     # if the second side is never closed, it is one word
    | \( ([^()]*?) /\( ([^()]*) \)           # the first side is never closed
    | (?<![^()\s]) ([^()\s]+) \)/\( ([^()]*) \)  # or never opened
    | \( ([^()]*) \)/ ([^()\s][^()]*) \)     # the second side is never opened
    """,
    re.VERBOSE,
)
_TAG = re.compile(r"(?<![A-Za-z])[blnou]/")
# Between digits or Latin letters, these signs are content: 1/3, 1+1, A/S.
_MARK = re.compile(r"(?<![0-9A-Za-z])/|/(?![0-9A-Za-z])|(?<!\d)\+|\+(?!\d)|(?<=\d)[()\[\]]+(?=\d)")
_SILENT = re.compile(r"[()\[\]]|(?<!\d)\*|\*(?!\d)")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!]+(?: |$))")
_PUNCTUATION = re.compile(r"[?!]|(?<!\d)[.,]|[.,](?!\d)")  # between digits, these are part of a number
_KEPT_DOTS = re.compile(r"((?<![A-Za-z.])(?:[A-Za-z]\.){2,}|(?<![^ ])\.\d+)")  # D.C. and .5


def normalize(raw_text: str, transcription: Transcription, punctuation: bool) -> str:
    pieces = _pieces(unicodedata.normalize("NFC", raw_text), side=transcription == "phonetic")
    line = "".join(_SILENT.sub("", _MARK.sub(" ", _TAG.sub(" ", piece))) for piece in pieces)
    if not punctuation:
        parts = _KEPT_DOTS.split(line)
        line = "".join(part if number % 2 else _PUNCTUATION.sub(" ", part) for number, part in enumerate(parts))
    line = _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(line.split()))
    return line if line.strip(".,?!") else ""


def _pieces(line: str, side: int) -> Iterator[str]:
    """One side of each dual, and what lies between. Marks are read piece by piece: `(2)/(이)+(2)/(이)` is no sum."""
    position = 0
    for dual in _DUAL.finditer(line) if ")" in line else ():
        yield line[position : dual.start()]
        yield [part for part in dual.groups() if part is not None][side].strip()
        position = dual.end()
    yield line[position:]
