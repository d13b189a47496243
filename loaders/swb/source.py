"""Switchboard: one two-channel SPHERE file for each call, and a transcript for each of its sides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from ..corpus import (
    NO_WORDS,
    UNMENTIONED,
    About,
    DataError,
    Download,
    Excerpt,
    Finding,
    Inventory,
    LongFormCorpus,
    Note,
    Options,
    Role,
    Traits,
    Utterance,
    calls,
    damage,
    openslr,
)
from . import splits, text
from .speakers import TABLES, Speakers
from .splits import Scheme

BAD_SIDES = ("2167B", "3243B")  # mostly empty; a copy of side A
_LATEST_TIME = 1e6  # seconds; calls last ten minutes at most
_TRANSCRIPTS = "switchboard_word_alignments.tar.gz"
_AUDIO = re.compile(r"sw0?(\d{4})\.(sph|wav)")  # Release 1 calls its SPHERE files .wav
_TEXT = re.compile(r"sw(\d{4}[ab])-ms98-a-(trans|word)\.text")
_WORD = pa.struct({"word": pa.string(), "start": pa.float64(), "end": pa.float64()})


@dataclass(frozen=True)
class SwitchboardOptions(Options):
    splits: Scheme = "conversation"
    tags: bool = False
    alignments: bool = False


class _Line(NamedTuple):
    id: str
    start: float
    end: float
    tokens: list[str]


class Switchboard(LongFormCorpus[SwitchboardOptions]):
    name = "swb"
    options_type = SwitchboardOptions
    about = About(
        title="Switchboard-1 Release 2",
        description="Telephone conversations in American English (LDC97S62), with the ISIP transcripts of 2003.",
        language="en",
        license="other",
        license_url="https://catalog.ldc.upenn.edu/LDC97S62",
        restricted=True,
        credit="Audio: Linguistic Data Consortium. Transcripts: Institute for Signal and Information Processing, "
        "Mississippi State University.",
        citation='Godfrey, Holliman and McDaniel, "SWITCHBOARD: telephone speech corpus for research and '
        'development", ICASSP 1992.',
        homepage="https://catalog.ldc.upenn.edu/LDC97S62",
    )

    @classmethod
    def traits(cls, settings: Mapping[str, Any]) -> Traits:
        return Traits(
            file_prefix="swb",
            stand_in_speakers=("sw", "without the LDC's tables, each call side counts as one"),
            shared_speakers=None if settings.get("splits") == "speaker" else splits.SHARED_SPEAKERS,
            shared_recordings=splits.SHARED_CALLS.get(settings.get("splits", "")),
        )

    def known_splits(self) -> tuple[str, ...]:
        return splits.names(self.options.splits)

    def extra_columns(self) -> dict[str, pa.DataType]:
        return calls.CALL_COLUMNS | {"words": pa.list_(_WORD), "gender": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold the audio (swb1_LDC97S62.tgz or files such as sw02001.sph, sold at "
            f"{self.about.homepage}) and the transcripts ({_TRANSCRIPTS}, which --download or download=True fetches)."
        )

    def role(self, path: str) -> Role | None:
        name = path.rpartition("/")[2].lower()
        if match := _AUDIO.fullmatch(name):
            return Role("audio", match[1], rank=match[2] == "wav")
        if (match := _TEXT.fullmatch(name)) and (match[2] == "trans" or self.options.alignments):
            return Role("text", f"{match[2]}/{match[1].upper()}")
        return Role("text", TABLES[name], rank=name == "conv.tab") if name in TABLES else None

    def downloads(self) -> list[Download]:
        urls = [
            *openslr(5, _TRANSCRIPTS),
            f"https://www.isip.piconepress.com/projects/switchboard/releases/{_TRANSCRIPTS}",
        ]
        checksum = "sha256:7bbc4dd5edc82b000078a028cc0a7f705e764da17cdf5027fe7888907578b106"
        return [Download(_TRANSCRIPTS, urls, 49651293, checksum, "word/" if self.options.alignments else "trans/")]

    def excerpts(self, inventory: Inventory) -> Iterator[Excerpt]:
        """Every line that is not silence, in order of id."""
        speakers, position = Speakers(partial(self.lines, inventory)), 0
        for side in _sides(inventory):
            call, speaker = side[:4], speakers.by_side.get(side, f"sw{side}")
            extras = {
                "conversation_id": call,
                "channel": side[4],
                "words": None,
                "gender": speakers.genders.get(speaker),
            }
            split_at = partial(splits.assign, self.options.splits, call, speakers.by_side.get(side, side))
            for line in sorted(self._parse(inventory, f"trans/{side}", split_at(position))):
                if line.tokens != [text.SILENCE]:
                    split, position = split_at(position), position + 1
                    place = call, line.start, line.end, "AB".index(side[4])
                    texts = text.normalize(line.tokens, self.options.tags), " ".join(line.tokens)
                    yield Excerpt(line.id, split, *place, *texts, speaker, extras, self._left_out(side, split, line))

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        sides = set(_sides(inventory))
        speakers = Speakers(partial(self.lines, inventory))
        yield from (damage(inventory.texts[table].path, cause) for table, cause in speakers.faults)
        if self.options.splits == "speaker" and (unknown := sorted(sides - speakers.by_side.keys())):
            raise DataError(
                f"splits=speaker needs to know who speaks on side {unknown[0]}. Put the LDC's call_con_tab.csv "
                f"(https://catalog.ldc.upenn.edu/docs/LDC97S62/) anywhere in {self}."
            )
        if speakers.by_side:
            unknown_sides = sides - speakers.by_side.keys()
            yield from (Note("sides taken as speakers, as no LDC table has them", side) for side in unknown_sides)
        findings = super().read(inventory)
        yield from self._aligned(inventory, findings) if self.options.alignments else findings

    def unmentioned(self, inventory: Inventory) -> Iterator[Finding]:
        for call, file in sorted(inventory.audio.items()):
            transcripts = [inventory.texts.get(f"trans/{call}{channel}") for channel in "AB"]
            present = [transcript for transcript in transcripts if transcript and transcript.size]
            if not present:
                yield damage(file.path, UNMENTIONED)
            elif len(present) == 1:
                yield Note("calls with a transcript for one side only", call)

    def _left_out(self, side: str, split: str | None, line: _Line) -> str | None:
        if split is None:
            return f"outside the {self.options.splits} splits"
        return "known-bad side" if side in BAD_SIDES else None if text.has_word(line.tokens) else NO_WORDS

    def _aligned(self, inventory: Inventory, findings: Iterator[Finding]) -> Iterator[Finding]:
        side, words = "", defaultdict[str, list[_Line]](list)
        for each in findings:
            if isinstance(each, Utterance) and self.wants(each.split):
                if each.id[2:7] != side:
                    side, words = each.id[2:7], defaultdict(list)
                    for word in self._parse(inventory, f"word/{side}"):
                        words[word.id].append(word)
                if each.id not in words:
                    cause = f"alignments=true needs sw{side}-ms98-a-word.text, with every utterance of this side"
                    yield damage(inventory.texts[f"trans/{side}"].path, cause, each.id, each.split)
                    continue
                each.extras["words"] = self._timings(each.audio.start, words[each.id])
            yield each

    def _timings(self, start: float, words: list[_Line]) -> list[dict[str, Any]]:
        return [
            {"word": spoken, "start": round(word.start - start, 6), "end": round(word.end - start, 6)}
            for word in words
            if (spoken := text.normalize(word.tokens, self.options.tags))
        ]

    def _parse(self, inventory: Inventory, name: str, split: str | None = None) -> Iterator[_Line]:
        prefix = f"sw{name[-5:]}-ms98-a-"
        for number, content in self.lines(inventory, name):
            fields = content.split()
            has_id = fields[0].startswith(prefix) and fields[0][len(prefix) :].isdecimal()
            try:
                line = _Line(fields[0], float(fields[1]), float(fields[2]), fields[3:])
            except IndexError, ValueError:
                line = None
            if has_id and line and line.tokens and 0 <= line.start <= line.end <= _LATEST_TIME:
                yield line
            else:
                cause = f"line {number} is not `{prefix}<number> <start> <end> <words>`, with times in seconds"
                lost_id = fields[0] if has_id and name.startswith("trans/") else None
                self.malformed(inventory, name, cause, split, lost_id)


def _sides(inventory: Inventory) -> list[str]:
    """Those that have a transcript, such as `2001A`, in order."""
    return [name.removeprefix("trans/") for name in inventory.texts if name.startswith("trans/")]
