"""The characters of transcripts, counted on arrays of code points."""

import sys
import unicodedata

import numpy as np
import pyarrow as pa


class Alphabet:
    def __init__(self) -> None:
        self._counts = np.zeros(sys.maxunicode + 1, np.int64)
        self.examples: dict[str, str] = {}  # for each character, the id of an utterance that has it

    def add(self, rows: pa.Table) -> np.ndarray:
        """Returns how many characters of each row's text repeat the one before."""
        texts = [text or "" for text in rows["text"].to_pylist()]
        joined, ends = "".join(texts), np.cumsum(list(map(len, texts)))
        codes = np.frombuffer(joined.encode("utf-32-le"), "<u4")
        counts = np.bincount(codes)
        for new in map(chr, np.flatnonzero((counts > 0) & (self._counts[: len(counts)] == 0))):
            self.examples[new] = rows["id"][ends.searchsorted(joined.index(new), "right")].as_py()
        self._counts[: len(counts)] += counts
        doubled = np.flatnonzero(codes[1:] == codes[:-1]) + 1
        owners = ends.searchsorted(doubled)
        return np.bincount(owners[doubled < ends[owners]], minlength=len(texts)).astype(np.int32)

    def counts(self) -> dict[str, int]:
        return {character: int(self._counts[ord(character)]) for character in sorted(self.examples)}


def visible(character: str) -> str:
    """A form that can be told apart when it stands alone."""
    if character == " ":
        return "space"
    return code_point(character) if unicodedata.category(character)[0] in "CMZ" else character


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def is_syllable_or_ideograph(character: str) -> bool:
    return unicodedata.name(character, "").startswith(("HANGUL SYLLABLE", "CJK UNIFIED IDEOGRAPH"))
