"""FLEURS: a language's folder holds a table for each split, and `audio/` with a folder or a tar for each."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import pyarrow as pa

from ..corpus import UNNAMED, About, Download, Finding, Inventory, MultilingualCorpus, Role, split_name

SPLITS = ("train", "dev", "test")
_FILE = re.compile(r"(?:^|/)(train|dev|test)(?:\.tsv|(?:\.tar\.gz)?/(\d+)\.wav)$")
_COLUMNS = {"sentence id": r"\d{1,9}", "file name": r"\d+\.wav", "text": ".*", "normalised text": ".*"}
_COLUMNS |= {"characters": ".*", "sample count": r"\d+", "gender": "(?i)male|female|other"}
_GENDERS = {"female": "f", "male": "m", "other": "other"}


class Fleurs(MultilingualCorpus):
    name = "fleurs"
    about = About(
        title="FLEURS",
        description="The same sentences from Wikipedia, translated into 102 languages and read aloud.",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Google, with the sentences of FLoRes-101.",
        citation='Conneau et al., "FLEURS: few-shot learning evaluation of universal representations of speech", 2022. '
        "arXiv:2205.12446",
        homepage="https://huggingface.co/datasets/google/fleurs",
    )

    def known_splits(self) -> tuple[str, ...]:
        return SPLITS

    def language_codes(self) -> dict[str, str]:
        return {code: code for code in _archives()}

    def extra_columns(self) -> dict[str, pa.DataType]:
        return super().extra_columns() | {"sentence_id": pa.int64()}

    def sought(self) -> str:
        return (
            "it should hold archives such as en_us.tar.gz, or folders such as en_us/ with test.tsv and "
            "audio/test.tar.gz; give the folder that has them, or add --download (download=True in Python)."
        )

    def needs_archive(self, stem: str) -> bool:
        return self.wants(stem) if stem in SPLITS else stem not in _archives() or self.wants_language(stem)

    def role(self, path: str) -> Role | None:
        if not (match := _FILE.search(path := path.lower())) or not self.wants(match[1]):
            return None
        folders = (split_name(name.removesuffix(".tar.gz")) for name in reversed(path.split("/")))
        if not self.wants_language(language := next(filter(_archives().__contains__, folders), UNNAMED)):
            return None
        table = f"{language}/{match[1]}"
        return Role("audio", f"{table}/{match[2]}") if match[2] else Role("text", table)

    def downloads(self) -> list[Download]:
        return [_archives()[code] for code in self.languages_to_download()]

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory)
        for name in self.tables(inventory):
            language, split = name.split("/")
            for row in self.rows(inventory, name, "\t", _COLUMNS, split):
                audio = f"{name}/{row['file name'].removesuffix('.wav')}"
                extras = {"language": None if language == UNNAMED else language, "sentence_id": int(row["sentence id"])}
                extras["gender"] = _GENDERS[row["gender"].lower()]
                yield self.pair(inventory, audio, split, row["normalised text"], row["text"], None, **extras)
        yield from self.leftovers(inventory)


@cache
def _archives() -> dict[str, Download]:
    """Google's own, by language. Each line of the list has a language, a size and a SHA-256."""
    folder = "https://storage.googleapis.com/xtreme_translations/FLEURS102"
    return {
        code: Download(f"{code}.tar.gz", [f"{folder}/{code}.tar.gz"], int(size), f"sha256:{sha256}", f"{code}/")
        for code, size, sha256 in map(str.split, (files(__package__) / "archives.txt").read_text("ascii").splitlines())
    }
