"""eval2000 (Hub5'00): 20 Switchboard and 20 CallHome calls in two-channel SPHERE files, and one STM file."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..corpus import IGNORED, About, Excerpt, Inventory, LongFormCorpus, Role, TagOptions, Traits, calls, read_stm

_REFERENCE = "hub5e00.english.000405.stm"
_AUDIO = re.compile(r"((?:en|sw)_\d{4})\.sph")
_SUBSETS = {"sw": "switchboard", "en": "callhome"}


class Eval2000(LongFormCorpus[TagOptions]):
    name = "eval2000"
    options_type = TagOptions
    about = About(
        title="2000 HUB5 English Evaluation",
        description="The usual test set for telephone speech in English (LDC2002S09 and LDC2002T43).",
        language="en",
        license="other",
        license_url="https://catalog.ldc.upenn.edu/LDC2002S09",
        restricted=True,
        credit="Linguistic Data Consortium, for an evaluation by NIST.",
        citation='Linguistic Data Consortium, "2000 HUB5 English Evaluation Speech" (LDC2002S09) and "Transcripts" '
        "(LDC2002T43), 2002.",
        homepage="https://catalog.ldc.upenn.edu/LDC2002S09",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(empty_evaluation_text="They hold only hesitations, and published scores count every row.")

    def known_splits(self) -> list[str]:
        return ["test"]

    def extra_columns(self) -> dict[str, pa.DataType]:
        return calls.CALL_COLUMNS | {"subset": pa.string(), "gender": pa.string()}

    def sought(self) -> str:
        return (
            f"it should hold the audio (LDC2002S09, with files such as en_4156.sph) and {_REFERENCE} (LDC2002T43), "
            f"which are sold at {self.about.homepage}."
        )

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].lower()
        if match := _AUDIO.fullmatch(name):
            return Role("audio", match[1])
        return Role("text", "reference") if name == _REFERENCE else None

    def excerpts(self, inventory: Inventory) -> Iterator[Excerpt]:
        for line in read_stm(self, inventory, "reference", "test"):
            call, side = line.file.lower(), "B" if line.channel else "A"
            utterance_id = f"{call}-{side}_{round(line.start * 100):06d}-{round(line.end * 100):06d}"
            extras = {"conversation_id": call, "channel": side, "subset": _SUBSETS.get(call[:2]), "gender": line.gender}
            place, texts = (call, line.start, line.end, line.channel), (self._spoken(line.words), line.words)
            left_out = IGNORED if line.is_ignored else None
            yield Excerpt(utterance_id, "test", *place, *texts, line.speaker, extras, left_out)

    def _spoken(self, words: str) -> str:
        """Brackets mark what a recogniser may leave out. `%hesitation` stands for any of uh, um and the like."""
        tokens = (calls.whole_acronym(token) for token in re.sub("[()]", "", words.lower()).split())
        return " ".join(each for each in tokens if each not in calls.ASIDES and (self.options.tags or each[0] != "%"))
