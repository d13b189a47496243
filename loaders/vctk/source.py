"""VCTK 0.92: each utterance has a text file, and a FLAC file from each of two microphones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from ..corpus import NO_TEXT, About, Corpus, Download, Finding, Inventory, NativeRateOptions, Omission, Role

_ARCHIVE = "VCTK-Corpus-0.92.zip"
_SHA256 = "f96258be9fdc2cbff6559541aae7ea4f59df3fcaf5cf963aae5ca647357e359c"
_FILE = re.compile(r"([ps]\d{1,3}_\d{3})(?:_mic([12])\.flac|\.txt)")
_SPEAKER = r"(?i)([ps]\d+)\s+(\d{1,3})\s+([FM])(?:\s+([^\s(]+)([^(]*))?(?:\s*\(.*)?"  # a remark in brackets may follow


@dataclass(frozen=True)
class VctkOptions(NativeRateOptions):
    microphone: Literal["2", "1"] = "2"


class Vctk(Corpus[VctkOptions]):
    name = "vctk"
    options_type = VctkOptions
    about = About(
        title="VCTK 0.92",
        description="110 speakers with various accents read English sentences, for speech synthesis.",
        language="en",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Junichi Yamagishi, Christophe Veaux and Kirsten MacDonald, University of Edinburgh (CSTR).",
        citation='Yamagishi, Veaux and MacDonald, "CSTR VCTK Corpus", version 0.92, 2019. doi:10.7488/ds/2645',
        homepage="https://datashare.ed.ac.uk/handle/10283/3443",
    )

    def known_splits(self) -> list[str]:
        return ["train"]

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"gender": pa.string(), "age": pa.int64(), "accent": pa.string(), "region": pa.string()}

    def sought(self) -> str:
        return (
            f"it should hold {_ARCHIVE}, or files such as p225_001.txt and p225_001_mic{self.options.microphone}.flac; "
            "give the folder that has them, or add --download (download=True in Python)."
        )

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].lower()
        if not (match := _FILE.fullmatch(name)):
            return Role("text", "speakers") if name == "speaker-info.txt" else None
        if not match[2]:
            return Role("text", f"text/{match[1]}")
        return Role("audio", f"audio/{match[1]}") if match[2] == self.options.microphone else None

    def downloads(self) -> list[Download]:
        url = f"https://datashare.ed.ac.uk/bitstream/handle/10283/3443/{_ARCHIVE}"
        return [Download(_ARCHIVE, [url], 11747302977, f"sha256:{_SHA256}", "audio/")]

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory, "text/")
        speakers = dict(self._speakers(inventory))
        for name in (name for name in inventory.texts if name != "speakers"):
            utterance_id = name.removeprefix("text/")
            speaker = utterance_id.partition("_")[0]
            if (text := self.text(inventory, name)) is not None:
                facts = speakers.get(speaker) or dict.fromkeys(self.extra_columns())
                yield self.pair(inventory, f"audio/{utterance_id}", "train", text, text, speaker, **facts)
        for name in inventory.audio.unclaimed():
            utterance_id = name.removeprefix("audio/")
            if (text := f"text/{utterance_id}") in inventory.unreadable:
                yield self.untranscribed(inventory, inventory.audio[name], text, utterance_id, "train")
            else:
                yield Omission(utterance_id, "train", NO_TEXT)

    def _speakers(self, inventory: Inventory) -> Iterator[tuple[str, dict[str, Any]]]:
        form = "<speaker> <age> <F or M> <accent> <region>"
        for match in self.matches(inventory, "speakers", _SPEAKER, form, comment=r"(?i)ID\s"):
            speaker, age, gender, accent, region = match.groups("")
            origin = {"accent": accent or None, "region": " ".join(region.split()) or None}
            yield speaker.lower(), {"gender": gender.lower(), "age": int(age)} | origin
