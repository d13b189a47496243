"""AISHELL-1: a tar for each speaker inside one tar, and one transcript. The speaker's number tells the split."""

import re
import unicodedata
from collections.abc import Iterator

import pyarrow as pa

from ..corpus import NO_TEXT, About, Corpus, Download, Finding, Inventory, Omission, Options, Role, openslr

_LAST_TRAIN, _LAST_DEV = 723, 763
_ID = r"BAC009S(\d{4})W\d{4}"
_AUDIO = re.compile(rf"({_ID})\.WAV")
_TEXTS = {"AISHELL_TRANSCRIPT_V0.8.TXT": "transcript", "SPEAKER.INFO": "speakers"}
_ARCHIVES = (
    ("data_aishell.tgz", 15582913665, "2f494334227864a8a8fec932999db9d8", "transcript"),
    ("resource_aishell.tgz", 1246920, "957d480a0fcac85fc18e550756f624e5", "speakers"),
)


class Aishell(Corpus[Options]):
    name = "aishell"
    about = About(
        title="AISHELL-1",
        description="400 speakers read Mandarin sentences in a quiet room.",
        language="zh",
        license="apache-2.0",
        license_url="https://www.apache.org/licenses/LICENSE-2.0",
        credit="Beijing Shell Shell Technology Co., Ltd., whose description also speaks of academic use.",
        citation='Bu, Du, Na, Wu and Zheng, "AISHELL-1: an open-source Mandarin speech corpus and a speech recognition '
        'baseline", 2017. arXiv:1709.05522',
        homepage="https://www.openslr.org/33/",
    )

    def known_splits(self) -> list[str]:
        return ["train", "dev", "test"]

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"gender": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold data_aishell.tgz, or aishell_transcript_v0.8.txt with archives such as S0002.tar.gz or "
            "their .wav files; give the folder that has them, or add --download (download=True in Python)."
        )

    def needs_archive(self, stem: str) -> bool:
        return not re.fullmatch(r"s\d{4}", stem) or self.wants(_split_of(stem[1:]))

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].upper()
        if match := _AUDIO.fullmatch(name):
            return Role("audio", match[1]) if self.wants(_split_of(match[2])) else None
        return Role("text", _TEXTS[name]) if name in _TEXTS else None

    def downloads(self) -> list[Download]:
        return [Download(name, openslr(33, name), size, f"md5:{md5}", text) for name, size, md5, text in _ARCHIVES]

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory, "transcript")
        speakers = self.matches(inventory, "speakers", r"S?(\d{4}) +([FMfm])\b.*", "<speaker's number> <F or M>")
        genders = {match[1]: match[2].lower() for match in speakers}
        transcribed = set()
        for match in self.matches(inventory, "transcript", rf"({_ID})(\s.*|)", "<utterance id> <words>"):
            utterance_id, number, words = match[1], match[2], match[3].split()
            transcribed.add(number)
            text = unicodedata.normalize("NFKC", "".join(words))  # some Latin letters are full-width
            split, raw_text, gender = _split_of(number), " ".join(words), genders.get(number)
            yield self.pair(inventory, utterance_id, split, text, raw_text, f"S{number}", gender=gender)
        for name in inventory.audio.unclaimed():
            if name[7:11] in transcribed:  # the corpus lacks single lines, but never a whole speaker's
                yield Omission(name, _split_of(name[7:11]), NO_TEXT)
            else:
                yield self.untranscribed(inventory, inventory.audio[name], "transcript", name, _split_of(name[7:11]))


def _split_of(speaker: str) -> str:
    return "train" if int(speaker) <= _LAST_TRAIN else "dev" if int(speaker) <= _LAST_DEV else "test"
