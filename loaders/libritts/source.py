"""LibriTTS: a chapter's folder holds a WAV file and two text files for each utterance, and two tables."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from ..corpus import About, Download, Finding, Inventory, LibriVoxCorpus, NativeRateOptions, Omission, Role, Traits
from .release import SUBSETS, download

_ID = r"\d+_\d+_\d+_\d+"
_FILE = re.compile(rf"({_ID})\.wav|(\d+)_(\d+)(?:\.trans\.tsv|\.(book)\.tsv|_(\d+_\d+\.(?:normalized|original))\.txt)")
_TOP_FOLDER = re.compile(r"(?:^|/)libritts([-_]r)?(?=/)")
_COLUMNS = {"id": _ID, "text": ".*", "normalised text": ".+"}
_SNR = rf"(?i)({_ID}) (?:.* )?([-+]?(?:nan|inf|\d+\.?\d*(?:e[-+]?\d+)?))"
_CORRUPT_WHEN_RESTORED = "1092_134562_000013_000004"


@dataclass(frozen=True)
class LibriTtsOptions(NativeRateOptions):
    restored: bool = False


class LibriTts(LibriVoxCorpus[LibriTtsOptions]):
    name = "libritts"
    options_type = LibriTtsOptions
    about = About(
        title="LibriTTS",
        description="English audiobooks read by LibriVox volunteers, cut into sentences for speech synthesis.",
        language="en",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Google LLC, from the materials of LibriSpeech.",
        citation='Zen et al., "LibriTTS: a corpus derived from LibriSpeech for text-to-speech", Interspeech 2019.',
        homepage="https://www.openslr.org/60/",
    )

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        if self.options.restored:
            citation = 'Koizumi et al., "LibriTTS-R: a restored multi-speaker text-to-speech corpus", Interspeech 2023.'
            self.about = replace(
                self.about, title="LibriTTS-R", citation=citation, homepage="https://www.openslr.org/141/"
            )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(recording_column="chapter_id")

    def known_splits(self) -> list[str]:
        return list(SUBSETS)

    def extra_columns(self) -> dict[str, pa.DataType]:
        return super().extra_columns() | {"snr": pa.float64()}

    def sought(self) -> str:
        return (
            "it should hold archives such as dev-clean.tar.gz, or folders such as dev-clean/ with .wav and .trans.tsv "
            "files; LibriTTS-R is read with restored=true, and only then. Give the folder that has them, or add "
            "--download (download=True in Python)."
        )

    def role_in_chapter(self, folder: str, name: str) -> Role | None:
        tops = _TOP_FOLDER.findall(folder)
        if not (match := _FILE.fullmatch(name)) or (tops and bool(tops[-1]) != self.options.restored):
            return None
        utterance_id, speaker, chapter, *rest = match.groups()
        if utterance_id:
            return Role("audio", utterance_id)
        return Role("text", ".".join([f"{speaker}-{chapter}", *filter(None, rest)]))

    def downloads(self) -> list[Download]:
        return [download(subset, self.options.restored) for subset in SUBSETS if self.wants(subset)]

    def read_chapters(self, inventory: Inventory, genders: dict[str, str]) -> Iterator[Finding]:
        for (chapter, subset), texts in groupby(self.texts_in_subsets(inventory), _chapter_of):
            book = self.matches(inventory, f"{chapter}.book", _SNR, "<utterance id> ... <SNR>", subset)
            snrs = {match[1]: snr for match in book if math.isfinite(snr := float(match[2]))}
            names = [name for name, _ in texts]
            for utterance_id, raw_text, text in self._transcripts(inventory, chapter, subset, names):
                speaker, chapter_id = utterance_id.split("_")[:2]
                extras = {"chapter_id": chapter_id, "gender": genders.get(speaker), "snr": snrs.get(utterance_id)}
                finding = self.pair(inventory, f"{subset}/{utterance_id}", subset, text, raw_text, speaker, **extras)
                is_corrupt = self.options.restored and utterance_id == _CORRUPT_WHEN_RESTORED
                yield Omission(utterance_id, subset, "known-bad recording") if is_corrupt else finding

    def _transcripts(
        self, inventory: Inventory, chapter: str, subset: str, names: list[str]
    ) -> Iterator[tuple[str, ...]]:
        """From the chapter's table. Where that lacks an utterance, from its own two files."""
        listed = set()
        for row in self.rows(inventory, chapter, "\t", _COLUMNS, subset):
            listed.add(row["id"])
            yield tuple(row.values())
        for stem in (name.removesuffix(".normalized") for name in names if name.endswith(".normalized")):
            utterance_id = stem.partition("/")[2].replace("-", "_").replace(".", "_")
            if utterance_id not in listed and (text := self.text(inventory, f"{stem}.normalized")) is not None:
                yield utterance_id, self.text(inventory, f"{stem}.original") or text, text


def _chapter_of(text: tuple[str, str]) -> tuple[str, str]:
    """A dot sorts before the digits, so the names of a chapter's texts follow each other."""
    return text[0].partition(".")[0], text[1]
