"""Words and phones of the VCTK sentences."""

import gzip
import re
from collections.abc import Iterable
from importlib.resources import files

from ..corpus import DamageError, DataError, File, read_lines

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
PHONES = frozenset(f"{_VOWELS} {_CONSONANTS}".split())

_QUOTED = re.compile(r"(?<![\w'])'(\w.*?)'(?!\w)")
_WORD = re.compile(r"'?[^\W_]+(?:'[^\W_]+)*'?")
_NO_STRESS = str.maketrans("", "", "012")


def normalize(raw_text: str) -> str:
    """Upper case. Apostrophes stay; quotation marks go, and all other punctuation separates words."""
    return " ".join(
        _WORD.findall(_QUOTED.sub(r" \1 ", raw_text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))
    ).upper()


class Lexicon:
    """Each word's first pronunciation, in ARPAbet without stress."""

    def __init__(self, lines: Iterable[str]) -> None:
        # Variants repeat the word, or add "(2)" to it, which no word of ours matches.
        self._entries = dict(line.upper().partition(" ")[::2] for line in reversed(list(lines)))

    @classmethod
    def built_in(cls) -> Lexicon:
        folder = files(__package__) / "lexicon"
        cmudict = gzip.decompress((folder / "cmudict.dict.gz").read_bytes()).decode()
        return cls((cmudict + (folder / "supplement.model-written.txt").read_text("utf-8")).splitlines())

    @classmethod
    def read(cls, file: File) -> Lexicon:
        """LibriSpeech's format or CMUdict's."""
        try:
            # CMUdict 0.7b is Latin-1. Lines that start with a sign are comments, or entries such as <UNK>.
            lines = [(number, line) for number, line in read_lines(file, "latin-1") if _WORD.match(line)]
        except DamageError as error:
            raise DataError(f"{file.path}: {error}.") from None
        for number, line in lines:
            if not (phones := _phones(line.upper().partition(" ")[2])) or not PHONES.issuperset(phones):
                raise DataError(f"{file.path}: line {number} is not a word and its ARPAbet phones. Mend or remove it.")
        return cls(line for _, line in lines)

    def pronounce(self, word: str) -> str | None:
        entry = self._entries.get(word) or self._entries.get(word.strip("'"))
        return " ".join(_phones(entry)) if entry else None


def _phones(entry: str) -> list[str]:
    return entry.partition("#")[0].translate(_NO_STRESS).split()
