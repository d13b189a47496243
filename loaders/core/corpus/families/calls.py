"""Telephone calls in English. Their corpora are trained on and scored together, so they share one spelling."""

import re
from dataclasses import dataclass

import pyarrow as pa

from ..options import Options

CALL_COLUMNS = {"conversation_id": pa.string(), "channel": pa.string(), "start": pa.float64(), "end": pa.float64()}
LAUGHTER, NOISE, VOCALIZED_NOISE = TAGS = ("[laughter]", "[noise]", "[vocalized-noise]")
ASIDES = ("<b_aside>", "<e_aside>")
_LETTER_DOT = re.compile(r"(?<=[a-z])\._?")


@dataclass(frozen=True)
class TagOptions(Options):
    tags: bool = False  # whether `text` keeps the marks for what is not a word


def whole_acronym(word: str) -> str:
    """`i._b._m.'s` is `ibm's`."""
    return _LETTER_DOT.sub("", word)
