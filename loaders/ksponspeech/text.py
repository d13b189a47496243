"""KsponSpeech's markup, as a grammar:

line  = (dual | tag | mark | character)*
dual  = "(" spelling ")" "/" "(" speech ")"       one side is kept
tag   = ("b" | "l" | "n" | "o" | "u") "/"          a noise, or speech that was not understood
mark  = "/" | "+" | "*" | a bracket                after a filler, a repeat or an unclear word, which is kept
"""

import re
import unicodedata
from functools import partial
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
# Each pattern begins with the sign that it finds, which lets `re` skip to it.
_TAG = re.compile(r"[blnou](?<![A-Za-z].)/")
# Between digits or Latin letters, these signs are content: 1/3, 1+1, A/S.
_MARK = re.compile(
    r"""[/+()\[\]] (?:
      (?<=/) (?: (?<![0-9A-Za-z].) | (?![0-9A-Za-z]) )
    | (?<=\+) (?: (?<!\d.) | (?!\d) )
    | (?<=\d[()\[\]]) [()\[\]]* (?=\d)
    )""",
    re.VERBOSE,
)
_SEAM = "\0"  # no transcript has it
_SILENT = re.compile(r"[()\[\]*\0](?!(?<=\d\*)\d)")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!]+(?: |$))")
_PUNCTUATION = re.compile(r"[?!.,](?!(?<=\d[.,])\d)")  # between digits, these are part of a number
_KEPT_DOTS = re.compile(r"((?<![A-Za-z.])(?:[A-Za-z]\.){2,}|(?<![^ ])\.\d+)")  # D.C. and .5
_INNER_DOT = re.compile(r"\.[A-Za-z\d]")  # which both have

# Hangul that can be in no dual: in a word before any bracket, or in one after the last.
surely_has_words = re.compile(r"[^()가-힣]*+[가-힣][^() ]*+(?: |$)|.*\)[^()]* [^()]*[가-힣][^()]*$").match


def normalize(raw_text: str, transcription: Transcription, punctuation: bool) -> str:
    line = unicodedata.normalize("NFC", raw_text)
    if ")" in line:
        line = _DUAL.sub(_SIDES[transcription], line)
    line = _SILENT.sub("", _MARK.sub(" ", _TAG.sub(" ", line)))
    if punctuation:
        line = _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(line.split()))
    elif _INNER_DOT.search(line):
        parts = _KEPT_DOTS.split(line)
        line = "".join(part if number % 2 else _PUNCTUATION.sub(" ", part) for number, part in enumerate(parts))
    else:
        line = _PUNCTUATION.sub(" ", line)
    line = " ".join(line.split())
    return line if line.strip(".,?!") else ""


def _side(number: int, dual: re.Match[str]) -> str:
    """Between seams, since marks are read piece by piece: `(2)/(이)+(2)/(이)` is no sum."""
    return f"{_SEAM}{[part for part in dual.groups() if part is not None][number].strip()}{_SEAM}"


_SIDES = {"orthographic": partial(_side, 0), "phonetic": partial(_side, 1)}
