"""MLS: `mls_<language>/<split>/` holds one transcript, and a FLAC or Opus file for each utterance."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..corpus import UNNAMED, About, Download, Finding, Inventory, MultilingualCorpus, Role, Segment, Traits
from .release import ARCHIVES, CODES, NAMES, download

# How the names of the lists begin that each takes from train.
LIMITED = {"train_10h": "", "train_9h": "9hr", "train_1h": "1hr"} | {f"train_10m_{n}": f"1hr/{n}" for n in range(6)}
_ID = r"\d+_\d+_\d{6}"
_LANGUAGE = re.compile(rf"mls_({'|'.join(NAMES.values())})")
_AUDIO = re.compile(rf"(?:^|/)(train|dev|test)/audio/(?:.*/)?({_ID})\.(flac|opus)$")
_TEXT = re.compile(r"(?:^|/)(?:(train|dev|test)/transcripts|limited_supervision/(9hr|1hr/\d)/handles|metainfo)\.txt$")


class Mls(MultilingualCorpus):
    name = "mls"
    optional_splits = tuple(LIMITED)
    about = About(
        title="Multilingual LibriSpeech",
        description="Audiobooks in eight languages, read by LibriVox volunteers.",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Vineel Pratap, Qiantong Xu, Anuroop Sriram, Gabriel Synnaeve and Ronan Collobert.",
        citation='Pratap et al., "MLS: a large-scale multilingual dataset for speech research", Interspeech 2020.',
        homepage="https://www.openslr.org/94/",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(recording_column="book_id")

    def known_splits(self) -> list[str]:
        return ["train", "dev", "test", *LIMITED]

    def language_codes(self) -> dict[str, str]:
        return CODES

    def extra_columns(self) -> dict[str, pa.DataType]:
        return super().extra_columns() | {"book_id": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold archives such as mls_polish.tar.gz or mls_polish_opus.tar.gz, or folders of those names; "
            "give the folder that has them or, except for English, add --download (download=True in Python)."
        )

    def needs_archive(self, stem: str) -> bool:
        match = _LANGUAGE.match(stem)
        return self.wants_language(CODES[match[1]]) if match else not stem.startswith("mls_lm_")

    def role(self, path: str) -> Role | None:
        language = CODES[found[-1]] if (found := _LANGUAGE.findall(path := path.lower())) else UNNAMED
        if not (match := _AUDIO.search(path) or _TEXT.search(path)) or not self.wants_language(language):
            return None
        if match[1] and not self._splits_from(match[1]):
            return None
        if match.re is _AUDIO:
            return Role("audio", f"{language}/{match[1]}/{match[2]}", rank=match[3] == "opus")
        return Role("text", f"{language}/{match[1] or match[2] or 'speakers'}")

    def downloads(self) -> list[Download]:
        return [download(code) for code in self.languages_to_download() if code in ARCHIVES]

    def segments(self, inventory: Inventory) -> dict[str, list[Segment]] | None:
        if self.wants("train") or not self._splits_from("train"):
            return None
        return {name: [Segment(name.rpartition("/")[2])] for name in self._limited(inventory)}

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory)
        limited = self._limited(inventory)
        for name in self.tables(inventory):
            if (split := name.partition("/")[2]) in ("train", "dev", "test"):
                yield from self._read_split(inventory, name.partition("/")[0], split, limited)
        for name, splits in limited.items():
            for split, handles in splits.items():
                utterance_id = name.rpartition("/")[2]
                self.malformed(inventory, handles, f"train/transcripts.txt lacks {utterance_id}", split, utterance_id)
        yield from self.leftovers(inventory)

    def _read_split(
        self, inventory: Inventory, language: str, split: str, limited: dict[str, dict[str, str]]
    ) -> Iterator[Finding]:
        """What it finds is taken out of `limited`."""
        form, code = "<speaker> | <F or M> | ...", None if language == UNNAMED else language
        speakers = self.matches(
            inventory, f"{language}/speakers", r"(\d+) *\| *(\w*) *\|.*", form, comment="(?i)SPEAKER"
        )
        genders = {match[1]: match[2].lower() for match in speakers if match[2] in ("F", "M", "f", "m")}
        own = [split] * self.wants(split)
        for match in self.matches(inventory, f"{language}/{split}", rf"({_ID})( .*|)", "<utterance id> <words>"):
            for each in [*own, *limited.pop(audio := f"{language}/{split}/{match[1]}", ())]:
                (speaker, book, _), text = match[1].split("_"), " ".join(match[2].split())
                extras = {"language": code, "gender": genders.get(speaker), "book_id": book}
                yield self.pair(inventory, audio, each, text, text, speaker, **extras)

    def _limited(self, inventory: Inventory) -> dict[str, dict[str, str]]:
        """For each recording in a requested limited-supervision set: those sets, with the text that lists it."""
        limited = defaultdict[str, dict[str, str]](dict)
        for name in self.tables(inventory):
            language, _, part = name.partition("/")
            for split in filter(self.wants, LIMITED) if part[0].isdigit() else ():
                if part.startswith(LIMITED[split]):
                    for match in self.matches(inventory, name, _ID, "<utterance id>", split):
                        limited[f"{language}/train/{match[0]}"][split] = name
        return limited

    def _splits_from(self, folder: str) -> list[str]:
        return list(filter(self.wants, [folder, *LIMITED] if folder == "train" else [folder]))
