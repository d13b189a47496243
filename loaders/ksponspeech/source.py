"""KsponSpeech: a headerless PCM file for each utterance. Its number tells its split, so folders do not matter."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..corpus import (
    NO_AUDIO,
    NO_WORDS,
    About,
    Clip,
    Corpus,
    Finding,
    Inventory,
    Omission,
    Options,
    Role,
    Traits,
    Utterance,
    damage,
)
from .text import Transcription, normalize, surely_has_words

SPLITS = ("train", "dev", "eval_clean", "eval_other")
_RATE = 16000
_LAST_TRAIN, _LAST_DEV, _LAST_EVAL_CLEAN = "KsponSpeech_620000", "KsponSpeech_999999", "KsponSpeech_E03000"
_ARCHIVES = {f"ksponspeech_0{part}": SPLITS[:1] for part in "1234"} | {
    "ksponspeech_05": SPLITS[:2],
    "ksponspeech_eval": SPLITS[2:],
}
_RANKS = {"pcm": 0, "flac": 1, "wav": 2}  # other toolkits leave the last two beside the first
_FILE = re.compile(r"ksponspeech_([0-9]{6}|e[0-9]{5})\.(pcm|flac|wav|txt)")  # in lower case
_STARTS_WITH_HANJA = re.compile("[ -~]*[\u4e00-\u9fff\uf900-\ufaff]")  # as Hangul in UTF-8 does, when read as CP949


@dataclass(frozen=True)
class KsponSpeechOptions(Options):
    transcription: Transcription = "orthographic"
    punctuation: bool = False


class KsponSpeech(Corpus[KsponSpeechOptions]):
    name = "ksponspeech"
    options_type = KsponSpeechOptions
    about = About(
        title="KsponSpeech",
        description="Spontaneous Korean conversation, recorded in quiet rooms (AI Hub dataset 123).",
        language="ko",
        license="other",
        license_url="https://www.aihub.or.kr/intrcn/guid/usagepolicy.do",
        restricted=True,
        credit="Built by ETRI for AI Hub, a project of Korea's National Information Society Agency (NIA).",
        citation='Bang et al., "KsponSpeech: Korean spontaneous speech corpus for automatic speech recognition", '
        "Applied Sciences 10(19), 2020. doi:10.3390/app10196936",
        homepage="https://aihub.or.kr/aihubdata/data/view.do?dataSetSn=123",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(
            empty_evaluation_text="They hold only noise tags, and are kept because published scores count every row."
        )

    def known_splits(self) -> tuple[str, ...]:
        return SPLITS

    def sought(self) -> str:
        return (
            "it should hold KsponSpeech_01.zip to KsponSpeech_05.zip or KsponSpeech_eval.zip, with "
            "KsponSpeech_scripts.zip, or their .pcm and .trn files; they cannot be downloaded without applying at "
            f"{self.about.homepage}."
        )

    def needs_archive(self, stem: str) -> bool:
        return any(map(self.wants, _ARCHIVES.get(stem, SPLITS)))

    def spare_endings(self, texts: Container[str]) -> tuple[str, ...]:
        return (".txt",) if all(split in texts for split in self._wanted) else ()

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].lower()
        if not (match := _FILE.fullmatch(name)):
            split, _, suffix = name.partition(".")
            return Role("text", split) if suffix == "trn" and split in self._wanted else None
        if _split_of(utterance_id := f"KsponSpeech_{match[1].upper()}") not in self._wanted:
            return None
        return Role("text", utterance_id) if match[2] == "txt" else Role("audio", utterance_id, _RANKS[match[2]], _RATE)

    @cached_property
    def _wanted(self) -> list[str]:
        return list(filter(self.wants, SPLITS))

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory)
        for split in self._wanted:
            for utterance_id, raw_text in self._transcripts(inventory, split):
                audio = inventory.audio.claim(utterance_id)
                if raw_text is None:
                    continue
                if not audio:
                    yield Omission(utterance_id, split, NO_AUDIO)
                    continue
                text = self.LATER if self.defers_text and surely_has_words(raw_text) else self.normalize(raw_text)
                if text or split.startswith("eval"):  # published scores are over all 3,000 rows
                    yield Utterance(utterance_id, split, Clip(audio, 0.0, None, None, _RATE), text, raw_text, None)
                else:
                    yield Omission(utterance_id, split, NO_WORDS)
        for utterance_id in inventory.audio.unclaimed():
            split = _split_of(utterance_id)
            listing = split if split in inventory.texts else utterance_id
            fault = self.untranscribed(inventory, inventory.audio[utterance_id], listing, utterance_id, split)
            hint = "" if listing in inventory.texts else f"; {split}.trn comes in KsponSpeech_scripts.zip"
            yield fault._replace(cause=f"{fault.cause}{hint}")

    def normalize(self, raw_text: str) -> str:
        return normalize(raw_text, self.options.transcription, self.options.punctuation)

    def _transcripts(self, inventory: Inventory, split: str) -> Iterator[tuple[str, str | None]]:
        """Ids with their transcripts. None stands for one that has been recorded as damage."""
        if split not in inventory.texts:
            for name in (name for name in inventory.texts if name not in SPLITS and _split_of(name) == split):
                raw_text = self.text(inventory, name, "cp949") or ""
                if _STARTS_WITH_HANJA.match(raw_text):
                    cause = "it does not read as Korean in CP949; save the file as CP949"
                    inventory.unreadable[name] = damage(inventory.texts[name].path, cause)
                if name not in inventory.unreadable:
                    yield name, raw_text
        for number, line in self.lines(inventory, split):
            path, separator, raw_text = line.partition("::")
            path = path.lower().rstrip()
            match = _FILE.match(path, path.rfind("/") + 1) or _FILE.search(path)
            named = f"KsponSpeech_{match[1].upper()}" if match else None
            utterance_id = named if named and _split_of(named) == split else None
            if utterance_id and separator and match and match.end() == len(path):
                yield utterance_id, raw_text.strip()
                continue
            cause = f"line {number} is not `<a .pcm file of {split}> :: <transcript>`"
            self.malformed(inventory, split, cause, split, utterance_id)
            if utterance_id:
                yield utterance_id, None


def _split_of(utterance_id: str) -> str:
    if utterance_id <= _LAST_DEV:
        return "train" if utterance_id <= _LAST_TRAIN else "dev"
    return "eval_clean" if utterance_id <= _LAST_EVAL_CLEAN else "eval_other"
