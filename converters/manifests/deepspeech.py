"""DeepSpeech and Coqui STT: a CSV file for each split, and the alphabet that its transcripts use."""

import re
import string
import unicodedata
from collections.abc import Iterator

from .export import BROKEN_LINE, LINE_BREAK, Export, csv_field
from .rows import Row

_ENGLISH = " '" + string.ascii_lowercase
_NOT_ENGLISH = re.compile(f"[^{_ENGLISH}]")
_GAPS = re.compile(r"(?:[\s_\u2010-\u2015-]|\[(?:laughter|noise|vocalized-noise)\])+")
_UNSPOKEN = re.compile(r'[.,;?!:"\u201c\u201d\u0300-\u036f]')  # punctuation and accents


def english(text: str) -> str:
    """Gaps shrink before punctuation goes, as in DeepSpeech's importer, so that the transcripts are equal."""
    text = unicodedata.normalize("NFKD", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _UNSPOKEN.sub("", _GAPS.sub(" ", text)).strip()


def write(export: Export) -> None:
    is_english = export.index.about.language == "en"
    alphabet = set(_ENGLISH if is_english else " ")

    def lines(rows: Iterator[Row]) -> Iterator[str]:
        yield "wav_filename,wav_filesize,transcript"
        for row in rows:
            transcript = english(row.text or "") if is_english else row.text or ""
            alphabet.update(transcript)
            yield f"{csv_field(export.relative(row.audio))},{row.audio.size},{csv_field(transcript)}"

    for name, rows in export.manifests(_english_objection if is_english else _objection):
        export.write(export.file_names(name)[0], lines(rows))
    export.write("alphabet.txt", (letter.replace("#", r"\#") for letter in sorted(alphabet)))


def _english_objection(row: Row) -> str | None:
    if _NOT_ENGLISH.search(transcript := english(row.text or "")):
        return "the text has a digit or symbol outside a-z"
    return None if transcript else "no text"


def _objection(row: Row) -> str | None:
    return BROKEN_LINE if LINE_BREAK.search(row.text or "") else None
