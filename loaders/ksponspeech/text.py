"""KsponSpeech's markup, as a grammar:

line  = (dual | tag | mark | character)*
dual  = "(" spelling ")" "/" "(" speech ")"       one side is kept
tag   = ("b" | "l" | "n" | "o" | "u") "/"          a noise, or speech that was not understood
mark  = "/" | "+" | "*" | a bracket                after a filler, a repeat or an unclear word, which is kept
"""

import re
import unicodedata
from typing import Literal

Transcription = Literal["orthographic", "phonetic"]

_DUAL = re.compile(
    r"""
    \( ([^()]*) \)
    (?: \s*/\s* | [?:!]? )                   # the slash is sometimes spaced, mistyped or missing
    (?: \( ([^()]*) \) | \( ([^()\s]*) )     # if the second side is never closed, it is one word
    | \( ([^()]*?) /\( ([^()]*) \)           # the first side is never closed
    | ([^()\s]+) \)/\( ([^()]*) \)           # or never opened
    | \( ([^()]*) \)/ ([^()\s][^()]*) \)     # the second side is never opened
    """,
    re.VERBOSE,
)
_TAG = re.compile(r"(?<![A-Za-z])[blnou]/")
_BREAK = re.compile(r"\+|(?<!\d)/|/(?!\d)")  # a slash between digits is a fraction
_SILENT = re.compile(r"[*()\[\]]")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!]+(?: |$))")
_PUNCTUATION = re.compile(r"[?!]|(?<!\d)[.,]|[.,](?!\d)")  # between digits, these are part of a number
_KEPT_DOTS = re.compile(r"((?<![A-Za-z.])(?:[A-Za-z]\.){2,}|(?<![^ ])\.\d+)")  # D.C. and .5


def normalize(raw_text: str, transcription: Transcription, punctuation: bool) -> str:
    side = transcription == "phonetic"
    line = unicodedata.normalize("NFC", raw_text)
    if "(" in line:
        line = _DUAL.sub(lambda dual: [part for part in dual.groups() if part is not None][side].strip(), line)
    line = _SILENT.sub("", _BREAK.sub(" ", _TAG.sub(" ", line)))
    if not punctuation:
        parts = _KEPT_DOTS.split(line)
        line = "".join(part if number % 2 else _PUNCTUATION.sub(" ", part) for number, part in enumerate(parts))
    line = _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(line.split()))
    return line if line.strip(".,?!") else ""
