"""Fisher English: a two-channel SPHERE file and a transcript for each call, and a table of calls for each part."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..corpus import NO_WORDS, SECONDS, About, Excerpt, Inventory, LongFormCorpus, Role, TagOptions, Traits, calls
from . import text

_FILE = re.compile(r"(fe_03_\d{5})\.(sph|txt)|fe_03_(p[12])_calldata\.tbl")
_LINE = rf"({SECONDS}) +({SECONDS}) +([AB]):(.*)"
# No other column is used, and no message quotes a row: they have telephone numbers.
_COLUMNS = {"call_id": r"\d{1,5}", "topicid": ".*", "apin": r"\w*", "asx.dl": ".*", "bpin": r"\w*", "bsx.dl": ".*"}
_MENDED_STARTS = {("fe_03_11487", 31.09, 234.06): 231.09}


@dataclass(frozen=True)
class FisherOptions(TagOptions):
    unsure: bool = False


class Fisher(LongFormCorpus[FisherOptions]):
    name = "fisher"
    options_type = FisherOptions
    about = About(
        title="Fisher English",
        description="Telephone conversations in English (LDC2004S13, LDC2004T19, LDC2005S13 and LDC2005T19).",
        language="en",
        license="other",
        license_url="https://catalog.ldc.upenn.edu/LDC2004S13",
        restricted=True,
        credit="Linguistic Data Consortium, with transcripts by BBN and WordWave.",
        citation='Cieri, Miller and Walker, "The Fisher corpus: a resource for the next generations of '
        'speech-to-text", LREC 2004.',
        homepage="https://catalog.ldc.upenn.edu/LDC2004S13",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(stand_in_speakers=("fe_", "without the table of calls, each call side counts as one"))

    def known_splits(self) -> list[str]:
        return ["train"]

    def extra_columns(self) -> dict[str, pa.DataType]:
        return calls.CALL_COLUMNS | {"gender": pa.string(), "topic": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold the audio (LDC2004S13 or LDC2005S13, with files such as fe_03_00001.sph) and the "
            f"transcripts (LDC2004T19 or LDC2005T19, with fe_03_00001.txt), which are sold at {self.about.homepage}."
        )

    def role(self, path: str) -> Role | None:
        folder, _, name = path.lower().rpartition("/")
        if not (match := _FILE.fullmatch(name)) or "bbn_orig" in folder or folder.endswith("originals"):  # no times
            return None
        return Role("audio" if match[2] == "sph" else "text", match[1] or match[3])

    def excerpts(self, inventory: Inventory) -> Iterator[Excerpt]:
        rows = (row for part in ("p1", "p2") for row in self.rows(inventory, part, ",", _COLUMNS, header=True))
        table = {int(row["call_id"]): row for row in rows}
        for call in (name for name in inventory.texts if name.startswith("fe_")):
            sides = {side: _facts(call, side, table.get(int(call[-5:]), {})) for side in "AB"}
            lines = self.matches(inventory, call, _LINE, "<start> <end> <A or B>: <words>", comment="#")
            for number, match in enumerate(lines, 1):
                start, end, side, raw_text = float(match[1]), float(match[2]), match[3], " ".join(match[4].split())
                place = call, _MENDED_STARTS.get((call, start, end), start), end, "AB".index(side)
                texts, left_out = (text.normalize(raw_text, self.options.tags), raw_text), self._left_out(raw_text)
                yield Excerpt(f"{call}-{side}-{number:04d}", "train", *place, *texts, *sides[side], left_out)

    def _left_out(self, raw_text: str) -> str | None:
        if text.has_gap(raw_text) or ("((" in raw_text and not self.options.unsure):
            return "unsure transcript"
        return None if text.normalize(raw_text, tags=False) else NO_WORDS


def _facts(call: str, side: str, row: dict[str, str]) -> tuple[str, dict[str, Any]]:
    """The speaker and the further columns of one side, from the call's row in the table, which may be empty."""
    speaker, sex = (row.get(f"{side.lower()}{column}", "") for column in ("pin", "sx.dl"))
    gender = sex[0].lower() if sex.lower().startswith(("f", "m")) else None
    extras = {"conversation_id": call, "channel": side, "gender": gender, "topic": row.get("topicid") or None}
    return speaker or f"{call}-{side}", extras
