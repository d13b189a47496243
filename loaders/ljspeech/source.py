"""LJSpeech: a WAV file for each utterance, and one table."""

import re
from collections.abc import Iterator

from ..corpus import About, Corpus, Download, Finding, Inventory, NativeRateOptions, Role

_ARCHIVE = "LJSpeech-1.1.tar.bz2"
_SHA256 = "be1a30453f28eb8dd26af4101ae40cbf2c50413b1bb21936cbcdc6fae3de8aa5"
_ID = r"LJ\d{3}-\d{4}"
_AUDIO = re.compile(rf"({_ID})\.WAV")
_COLUMNS = {"id": _ID, "text": ".+", "normalised text": ".+"}


class LJSpeech(Corpus[NativeRateOptions]):
    name = "ljspeech"
    options_type = NativeRateOptions
    about = About(
        title="LJSpeech 1.1",
        description="One speaker reads passages from seven English books, for speech synthesis.",
        language="en",
        license="unlicense",  # the Hub has no identifier for the public domain itself
        credit="In the public domain in the United States. Read by Linda Johnson for LibriVox; aligned by Keith Ito.",
        citation='Ito and Johnson, "The LJ Speech Dataset", 2017.',
        homepage="https://keithito.com/LJ-Speech-Dataset/",
    )

    def known_splits(self) -> list[str]:
        return ["train"]

    def sought(self) -> str:
        return (
            f"it should hold {_ARCHIVE}, or metadata.csv and files such as LJ001-0001.wav; give the folder that has "
            "them, or add --download (download=True in Python)."
        )

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].upper()
        if match := _AUDIO.fullmatch(name):
            return Role("audio", match[1])
        return Role("text", "metadata") if name == "METADATA.CSV" else None

    def downloads(self) -> list[Download]:
        url = f"https://data.keithito.com/data/speech/{_ARCHIVE}"
        return [Download(_ARCHIVE, [url], 2748572632, f"sha256:{_SHA256}", "LJ")]

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory)
        for row in self.rows(inventory, "metadata", "|", _COLUMNS):
            yield self.pair(inventory, row["id"], "train", row["normalised text"], row["text"], "LJ")
        for name in inventory.audio.unclaimed():
            yield self.untranscribed(inventory, inventory.audio[name], "metadata", name, "train")
