"""LibriSpeech: `<subset>/<speaker>/<chapter>/` holds a FLAC file for each utterance, and one transcript."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..corpus import About, Download, Finding, Inventory, LibriVoxCorpus, Options, Role, Traits, openslr

# Each subset's OpenSLR resource, size and MD5.
SUBSETS = {
    "train_clean_100": (12, 6387309499, "2a93770f6d5c6c964bc36631d331a522"),
    "train_clean_360": (12, 23049477885, "c0e676e450a7ff2f54aeade5171606fa"),
    "train_other_500": (12, 30593501606, "d1a0fd59409feb2c614ce4d30c387708"),
    "dev_clean": (12, 337926286, "42e2234ba48799c1f50f24a7926300a1"),
    "dev_other": (12, 314305928, "c8d0bcc9cca99d4f8b62fcc847357931"),
    "test_clean": (12, 346663984, "32fa31d27d2e1cad72775fee3f4849a9"),
    "test_other": (12, 328757843, "fb5a50374b501bb3bac4815ee91d3135"),
    "train_clean_5": (31, 332954390, "5df7d4e78065366204ca6845bb08f490"),
    "dev_clean_2": (31, 126046265, "6d7ab67ac6a1d2c993d050e16d61080d"),
}
_MINI = 31
_FILE = re.compile(r"(\d+-\d+-\d+)\.flac|(\d+-\d+)\.trans\.txt")
_LINE = r"((\d+)-(\d+)-\d+)(\s.*|)"


@dataclass(frozen=True)
class LibriSpeechOptions(Options):
    case: Literal["lower", "upper"] = "lower"


class LibriSpeech(LibriVoxCorpus[LibriSpeechOptions]):
    name = "librispeech"
    options_type = LibriSpeechOptions
    about = About(
        title="LibriSpeech",
        description="English audiobooks read by LibriVox volunteers, cut into sentences.",
        language="en",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Copyright 2014 Vassil Panayotov. Prepared with Guoguo Chen, Daniel Povey and Sanjeev Khudanpur.",
        citation='Panayotov, Chen, Povey and Khudanpur, "LibriSpeech: an ASR corpus based on public domain audio '
        'books", ICASSP 2015.',
        homepage="https://www.openslr.org/12/",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(file_prefix="librivox", recording_column="chapter_id")

    def known_splits(self) -> list[str]:
        return list(SUBSETS)

    def sought(self) -> str:
        return (
            "it should hold archives such as dev-clean.tar.gz, or folders such as dev-clean/ with .flac and "
            ".trans.txt files; give the folder that has them, or add --download (download=True in Python)."
        )

    def role_in_chapter(self, folder: str, name: str) -> Role | None:
        if not (match := _FILE.fullmatch(name)):
            return None
        return Role("audio", match[1]) if match[1] else Role("text", match[2])

    def downloads(self) -> list[Download]:
        downloads = []
        for subset, (resource, size, md5) in SUBSETS.items():
            if subset in self.requested or (not self.requested and resource != _MINI):
                name = subset.replace("_", "-") + ".tar.gz"
                downloads.append(Download(name, openslr(resource, name), size, f"md5:{md5}", f"{subset}/"))
        return downloads

    def read_chapters(self, inventory: Inventory, genders: dict[str, str]) -> Iterator[Finding]:
        for name, subset in self.texts_in_subsets(inventory):
            for match in self.matches(inventory, name, _LINE, "<utterance id> <words>", subset):
                utterance_id, speaker, chapter, words = match.groups()
                raw_text = " ".join(words.split())
                text = raw_text.lower() if self.options.case == "lower" else raw_text.upper()
                extras = {"chapter_id": chapter, "gender": genders.get(speaker)}
                yield self.pair(inventory, f"{subset}/{utterance_id}", subset, text, raw_text, speaker, **extras)
