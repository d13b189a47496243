"""LibriSpeech: `<subset>/<speaker>/<chapter>/` holds a FLAC file for each utterance, and one transcript."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import pyarrow as pa

from ..corpus import (
    NO_AUDIO,
    NO_WORDS,
    About,
    Clip,
    Corpus,
    Download,
    Finding,
    Inventory,
    Note,
    Omission,
    Options,
    Role,
    Traits,
    Utterance,
    damage,
    openslr,
    split_name,
)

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
_NOT_SPEECH = ("intro_disclaimers", "original_books", "original_mp3", "raw_metadata")
_NO_SUBSET = "?"

_ID = re.compile(r"(\d+)-(\d+)-\d+")
_FILE = re.compile(r"(\d+-\d+-\d+)\.flac|(\d+-\d+)\.trans\.txt")
_SUBSET_IN_PATH = re.compile(r".*(?<![a-z0-9])(" + "|".join(sorted(SUBSETS, reverse=True)) + r")(?!_?\d)", re.DOTALL)


@dataclass(frozen=True)
class LibriSpeechOptions(Options):
    case: Literal["lower", "upper"] = "lower"


class LibriSpeech(Corpus[LibriSpeechOptions]):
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

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"chapter_id": pa.string(), "gender": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold archives such as dev-clean.tar.gz, or folders such as dev-clean/ with .flac and "
            ".trans.txt files; give the folder that has them, or add --download (download=True in Python)."
        )

    def needs_archive(self, stem: str) -> bool:
        return stem not in _NOT_SPEECH and (stem not in SUBSETS or self.wants(stem))

    def role(self, path: str) -> Role | None:
        folder, _, name = path.lower().rpartition("/")
        if name == "speakers.txt":
            return Role("text", "speakers")
        if not (match := _FILE.fullmatch(name)):
            return None
        subset = _subset_of(folder)
        if subset != _NO_SUBSET and not self.wants(subset):
            return None
        return Role("audio", f"{subset}/{match[1]}") if match[1] else Role("text", f"{subset}/{match[2]}")

    def downloads(self) -> list[Download]:
        downloads = []
        for subset, (resource, size, md5) in SUBSETS.items():
            if subset in self.requested or (not self.requested and resource != _MINI):
                name = subset.replace("_", "-") + ".tar.gz"
                downloads.append(Download(name, openslr(resource, name), size, f"md5:{md5}", f"{subset}/"))
        return downloads

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        genders = self._genders(inventory)
        for chapter in (name for name in inventory.texts if "/" in name and not name.startswith(_NO_SUBSET)):
            subset, path = chapter.partition("/")[0], inventory.texts[chapter].path
            for number, line in self.lines(inventory, chapter):
                utterance_id, *words = line.split()
                audio = inventory.audio.claim(f"{subset}/{utterance_id}")
                if not (match := _ID.fullmatch(utterance_id)):
                    yield damage(path, f"line {number} does not start with an utterance id", split=subset)
                elif not audio:
                    yield Omission(utterance_id, subset, NO_AUDIO)
                elif not words:
                    yield Omission(utterance_id, subset, NO_WORDS)
                else:
                    raw_text = " ".join(words)
                    text = raw_text.lower() if self.options.case == "lower" else raw_text.upper()
                    extras = {"chapter_id": match[2], "gender": genders.get(match[1])}
                    yield Utterance(utterance_id, subset, Clip(audio), text, raw_text, match[1], extras)
        for name in inventory.audio.unclaimed():
            subset, _, utterance_id = name.partition("/")
            if subset != _NO_SUBSET:
                file = inventory.audio[name]
                yield self.untranscribed(inventory, file, name.rpartition("-")[0], utterance_id, subset)
        yield from self._strays(inventory)

    def _strays(self, inventory: Inventory) -> Iterator[Finding]:
        """Recordings outside any subset's folder, unless they are copies of ones inside."""
        for name in (name for name in inventory.audio.unclaimed() if name.startswith(_NO_SUBSET)):
            utterance_id, file = name.partition("/")[2], inventory.audio[name]
            if any(f"{subset}/{utterance_id}" in inventory.audio for subset in SUBSETS):
                continue
            if self.requested:
                yield Note("recordings passed over, since they are in no subset's folder", file.path)
            else:
                cause = "no folder above it names its subset; move it into one such as dev-clean/"
                yield damage(file.path, cause, utterance_id)

    def _genders(self, inventory: Inventory) -> dict[str, str]:
        genders = {}
        for number, line in self.lines(inventory, "speakers"):
            if match := re.match(r'"?(\d+)[ |,;"]+([FMfm])\b', line):
                genders[match[1]] = match[2].lower()
            elif not line.startswith(";"):
                cause = f"line {number} does not start with `<speaker> | <F or M> |`"
                inventory.findings.append(damage(inventory.texts["speakers"].path, cause))
        return genders


@lru_cache(maxsize=256)
def _subset_of(folder: str) -> str:
    return found[1] if (found := _SUBSET_IN_PATH.match(split_name(folder))) else _NO_SUBSET
