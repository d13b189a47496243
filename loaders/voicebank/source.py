"""VoiceBank-DEMAND: each utterance is a noisy and a clean file of one name. The speaker tells its set."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

import pyarrow as pa
import xxhash

from ..corpus import (
    NO_AUDIO,
    NO_WORDS,
    About,
    Clip,
    Corpus,
    Download,
    Finding,
    Inventory,
    KeptFile,
    Note,
    Omission,
    Options,
    Role,
    UsageError,
    Utterance,
    damage,
    names,
    open_folder,
)
from .release import ARCHIVES, SPEAKERS, TEST, TRAIN_28, TRAIN_56, download, set_of
from .text import Lexicon, normalize

_ID = re.compile(r"p\d{3}_\d{3}")
_FILE = re.compile(rf"({_ID.pattern})\.(wav|flac|txt)")
_LOG = re.compile(r"log_(testset|trainset_28spk|trainset_56spk)\.txt")
# Words in the names of folders that hold one side. Any other word, as in `noisy_enhanced`, casts doubt on a folder.
_FOLDER_WORD = re.compile(
    r"(train|test|val|valid|dev)(ing)?(set)?|set|wavs?|flac|audio|speech|zip|tar|t?gz|p?\d+(k|khz|spk)?|"
)


@dataclass(frozen=True)
class VoiceBankOptions(Options):
    speakers: Literal["28", "56", "all"] = "28"
    valid_speakers: Annotated[tuple[str, ...], names, "speakers, such as p226,p287"] | None = None
    lexicon: str | None = None

    def __post_init__(self) -> None:
        if self.valid_speakers is None:
            object.__setattr__(self, "valid_speakers", ("p234", "p237") if self.speakers == "56" else ("p226", "p287"))
        for speaker in self.valid_speakers or ():
            if SPEAKERS.get(speaker) not in self.training_sets():
                raise UsageError(f"valid_speakers: {speaker} is not a training speaker with speakers={self.speakers}.")

    def training_sets(self) -> tuple[str, ...]:
        return {"28": (TRAIN_28,), "56": (TRAIN_56,), "all": (TRAIN_28, TRAIN_56)}[self.speakers]

    def read_lexicon(self) -> Lexicon:
        return Lexicon.read(self._lexicon_file()) if self.lexicon else Lexicon.built_in()

    def settings(self) -> dict[str, Any]:
        digest = xxhash.xxh3_64_hexdigest(self._lexicon_file().data) if self.lexicon else None
        return super().settings() | {"lexicon": digest}

    def _lexicon_file(self) -> KeptFile:
        location = open_folder(self.lexicon or "")
        folder, name = location.as_file()
        data = folder.read(name)
        return KeptFile(str(location), len(data), data)


class VoiceBank(Corpus[VoiceBankOptions]):
    name = "voicebank"
    options_type = VoiceBankOptions
    about = About(
        title="VoiceBank-DEMAND",
        description="English sentences from VCTK, each clean and with added noise, for speech enhancement.",
        language="en",
        license="cc-by-4.0",
        license_url="https://creativecommons.org/licenses/by/4.0/",
        credit="Cassia Valentini-Botinhao, University of Edinburgh (CSTR). Speech and text: the CSTR VCTK Corpus "
        "(Veaux, Yamagishi and MacDonald). Noise: partly DEMAND (Thiemann, Ito and Vincent).",
        citation='Valentini-Botinhao, "Noisy speech database for training speech enhancement algorithms and TTS '
        'models", 2017. doi:10.7488/ds/2117',
        homepage="https://datashare.ed.ac.uk/handle/10283/2791",
    )

    def known_splits(self) -> tuple[str, ...]:
        return ("train", "valid", "test") if self.options.valid_speakers else ("train", "test")

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"phones": pa.string(), "noise": pa.string(), "snr": pa.float64()}

    def audio_columns(self) -> list[str]:
        return ["audio", "clean_audio"]

    def sought(self) -> str:
        return (
            f"with speakers={self.options.speakers}, it should hold zips such as noisy_testset_wav.zip and "
            "clean_testset_wav.zip, DS_10283_2791.zip, or folders named noisy and clean with files such as "
            "p232_001.wav; give the folder that has them, or add --download (download=True in Python)."
        )

    def needs_archive(self, stem: str) -> bool:
        return stem not in ARCHIVES or ARCHIVES[stem].set in (None, *self._sets())

    def role(self, path: str) -> Role | None:
        folder, _, name = path.lower().rpartition("/")
        if match := _LOG.fullmatch(name):
            return Role("text", f"log/{match[1]}") if match[1] in self._sets() else None
        if not (match := _FILE.fullmatch(name)) or not (split := self._split_of(match[1])) or not self.wants(split):
            return None
        if match[2] == "txt":
            return Role("text", f"text/{set_of(match[1][:4])}/{match[1]}")
        if not (found := _side(folder)):
            return None
        return Role("audio", f"{found[0]}/{set_of(match[1][:4])}/{match[1]}", 2 * found[1] + (match[2] == "flac"))

    def downloads(self) -> list[Download]:
        return [download(stem) for stem in ARCHIVES if self.needs_archive(stem)]

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        transcribed = {name.split("/")[1] for name in inventory.texts if name.startswith("text/")}
        pronounce = cache(self.options.read_lexicon().pronounce) if transcribed else None
        mixes = dict(mix for name in self._sets() for mix in self._mixes(inventory, name))
        names = (*inventory.audio, *(name for name in inventory.texts if name.startswith("text/")))
        for stem in sorted({name.partition("/")[2] for name in names}):
            its_set, _, utterance_id = stem.partition("/")
            split = self._split_of(utterance_id) or ""
            noisy, clean = inventory.audio.get(f"noisy/{stem}"), inventory.audio.get(f"clean/{stem}")
            if not (present := noisy or clean):
                yield Omission(utterance_id, split, NO_AUDIO)
                continue
            if not (noisy and clean):
                side = "clean" if noisy else "noisy"
                cause = f"its {side} side is missing; that comes in {side}_{its_set}_wav.zip"
                yield damage(present.path, cause, utterance_id, split)
                continue
            raw_text = text = phones = None
            if pronounce and its_set in transcribed:
                if (raw_text := self.text(inventory, f"text/{stem}")) is None:
                    yield self.untranscribed(inventory, noisy, f"text/{stem}", utterance_id, split)
                    continue
                if not (text := normalize(raw_text)):
                    yield Omission(utterance_id, split, NO_WORDS)
                    continue
                unknown = [word for word in text.split() if not pronounce(word)]
                yield from (Note("`phones` is null where the lexicon lacks a word", word, None) for word in unknown)
                phones = None if unknown else " ".join(pronounce(word) or "" for word in text.split())
            noise, snr = mixes.get(utterance_id, (None, None))
            extras = {"phones": phones, "noise": noise, "snr": snr}
            yield Utterance(utterance_id, split, Clip(noisy), text, raw_text, utterance_id[:4], extras, (Clip(clean),))
        for absent in set(self._sets()) - {name.split("/")[1] for name in inventory.audio}:
            yield Note(f"sets for speakers={self.options.speakers} with no audio in this copy", absent)

    def _sets(self) -> list[str]:
        """The published sets that the requested splits draw on."""
        held_out = {set_of(speaker) for speaker in self.options.valid_speakers or () if self.wants("valid")}
        training = [name for name in self.options.training_sets() if self.wants("train") or name in held_out]
        return [*training, TEST] if self.wants("test") else training

    def _split_of(self, utterance_id: str) -> str | None:
        speaker = utterance_id[:4]
        if set_of(speaker) not in self.options.training_sets():
            return "test" if set_of(speaker) == TEST else None
        return "valid" if speaker in (self.options.valid_speakers or ()) else "train"

    def _mixes(self, inventory: Inventory, its_set: str) -> Iterator[tuple[str, tuple[str, float]]]:
        for number, line in self.lines(inventory, name := f"log/{its_set}"):
            try:
                utterance_id, noise, snr = line.split()
                if not math.isfinite(float(snr)) or not _ID.fullmatch(utterance_id):
                    raise ValueError
                yield utterance_id, (noise, float(snr))
            except ValueError:
                self.malformed(inventory, name, f"line {number} is not `<id> <noise> <snr>`")


@lru_cache(maxsize=256)
def _side(folder: str) -> tuple[str, int] | None:
    """The side that a folder holds, with a rank. `clean/train` holds one; `noisy-vctk-16k/enhanced` does not."""
    rank = 0
    for name in reversed(folder.split("/")):
        words = {word for word in re.split(r"[\W_]", name) if not _FOLDER_WORD.fullmatch(word)}
        rank |= "16k" in name  # the original rate is preferred to somebody's resampling of it
        if words:
            sides = words & {"clean", "noisy"}
            return (sides.pop(), rank + 2 * (len(words) > 1)) if len(sides) == 1 else None
    return None
