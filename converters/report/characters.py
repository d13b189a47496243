"""The characters of transcripts, counted on arrays of code points."""

import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Alphabet:
    """Grows with each batch of texts."""

    def __init__(self) -> None:
        self._counts = np.zeros(sys.maxunicode + 1, np.int64)
        self._rows = 0
        self.example_rows: dict[str, int] = {}  # for each character, a row that has it

    def add(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Returns each text's length, and how many of its characters repeat the one before. Null counts as empty."""
        texts = texts.fill_null("")
        lengths = pc.utf8_length(texts).to_numpy()
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_py()
        codes = np.frombuffer(joined.encode("utf-32-le"), "<u4")
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
        counts = np.bincount(codes)
        is_new = (counts > 0) & (self._counts[: len(counts)] == 0)
        places = np.flatnonzero(is_new[codes])
        for code, first in zip(*np.unique(codes[places], return_index=True), strict=True):
            self.example_rows[chr(code)] = self._rows + int(rows[places[first]])
        self._counts[: len(counts)] += counts
        self._rows += len(texts)
        is_repeat = (codes[1:] == codes[:-1]) & (rows[1:] == rows[:-1])
        return lengths, np.bincount(rows[1:][is_repeat], minlength=len(texts))

    def counts(self) -> dict[str, int]:
        return {character: int(self._counts[ord(character)]) for character in sorted(self.example_rows)}


def visible(character: str) -> str:
    """A form that can be told apart when it stands alone."""
    if character == " ":
        return "space"
    return code_point(character) if unicodedata.category(character)[0] in "CMZ" else character


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def is_syllable_or_ideograph(character: str) -> bool:
    return unicodedata.name(character, "").startswith(("HANGUL SYLLABLE", "CJK UNIFIED IDEOGRAPH"))
