"""Switchboard: one two-channel SPHERE file for each call, and a transcript for each of its sides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from ..corpus import (
    NO_AUDIO,
    NO_WORDS,
    UNMENTIONED,
    About,
    Clip,
    Corpus,
    DataError,
    Download,
    Finding,
    Inventory,
    Note,
    Omission,
    Options,
    Role,
    Segment,
    Traits,
    Utterance,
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


class Switchboard(Corpus[SwitchboardOptions]):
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
        return {"conversation_id": pa.string(), "channel": pa.string(), "start": pa.float64(), "end": pa.float64()} | {
            "words": pa.list_(_WORD),
            "gender": pa.string(),
        }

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

    def segments(self, inventory: Inventory) -> dict[str, list[Segment]]:
        segments = defaultdict(list)
        speakers = Speakers(partial(self.lines, inventory))
        for side, split, line in self._spoken_lines(inventory, speakers):
            if split and self.wants(split) and side not in BAD_SIDES and text.has_word(line.tokens):
                segments[side[:4]].append(Segment(line.id, line.start, line.end, "AB".index(side[4])))
        return dict(segments)

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        sides = {name.removeprefix("trans/") for name in inventory.texts if name.startswith("trans/")}
        if not sides and not inventory.findings:
            raise self.no_transcripts()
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
        words_side, words = None, None
        for side, split, line in self._spoken_lines(inventory, speakers):
            if split is None:
                yield Omission(line.id, None, f"outside the {self.options.splits} splits")
            elif side in BAD_SIDES:
                yield Omission(line.id, split, "known-bad side")
            elif not text.has_word(line.tokens):
                yield Omission(line.id, split, NO_WORDS)
            elif side[:4] not in inventory.audio:
                yield Omission(line.id, split, NO_AUDIO)
            elif self.wants(split):
                if self.options.alignments and side != words_side:
                    words_side, words = side, self._word_lines(inventory, side)
                if words is not None and line.id not in words:
                    cause = f"alignments=true needs sw{side}-ms98-a-word.text, with every utterance of this side"
                    yield damage(inventory.texts[f"trans/{side}"].path, cause, line.id, split)
                else:
                    yield self._utterance(inventory, speakers, side, split, line, words)
        for call, file in sorted(inventory.audio.items()):
            transcripts = [inventory.texts.get(f"trans/{call}{channel}") for channel in "AB"]
            present = [transcript for transcript in transcripts if transcript and transcript.size]
            if not present:
                yield damage(file.path, UNMENTIONED)
            elif len(present) == 1:
                yield Note("calls with a transcript for one side only", call)

    def _utterance(
        self,
        inventory: Inventory,
        speakers: Speakers,
        side: str,
        split: str,
        line: _Line,
        words: dict[str, list[_Line]] | None,
    ) -> Utterance:
        call, channel = side[:4], side[4]
        speaker = speakers.by_side.get(side, f"sw{side}")
        extras = {"conversation_id": call, "channel": channel, "start": line.start, "end": line.end}
        extras["words"] = None if words is None else self._timings(line, words[line.id])
        extras["gender"] = speakers.genders.get(speaker)
        clip = Clip(inventory.audio[call], line.start, line.end, "AB".index(channel))
        spoken = text.normalize(line.tokens, self.options.tags)
        return Utterance(line.id, split, clip, spoken, " ".join(line.tokens), speaker, extras)

    def _timings(self, line: _Line, words: list[_Line]) -> list[dict[str, Any]]:
        return [
            {"word": spoken, "start": round(word.start - line.start, 6), "end": round(word.end - line.start, 6)}
            for word in words
            if (spoken := text.normalize(word.tokens, self.options.tags))
        ]

    def _spoken_lines(self, inventory: Inventory, speakers: Speakers) -> Iterator[tuple[str, str | None, _Line]]:
        """Every line that is not silence, in order of id, with its side and split."""
        position = 0
        for name in sorted(name for name in inventory.texts if name.startswith("trans/")):
            side = name.removeprefix("trans/")
            split_at = partial(splits.assign, self.options.splits, side[:4], speakers.by_side.get(side, side))
            for line in sorted(self._parse(inventory, name, split_at(position))):
                if line.tokens != [text.SILENCE]:
                    yield side, split_at(position), line
                    position += 1

    def _word_lines(self, inventory: Inventory, side: str) -> dict[str, list[_Line]]:
        words = defaultdict(list)
        for line in self._parse(inventory, f"word/{side}"):
            words[line.id].append(line)
        return words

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
                inventory.findings.append(damage(inventory.texts[name].path, cause, lost_id, split))
