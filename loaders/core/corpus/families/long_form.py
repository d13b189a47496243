"""Corpora of long recordings, whose transcripts say where to cut."""

import marshal
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from ...audio import Segment
from ..corpus import Corpus
from ..inventory import Inventory
from ..options import Options
from ..utterance import NO_AUDIO, UNMENTIONED, Clip, Finding, Omission, Utterance, damage

SECONDS = r"(?:\d{1,6}(?:\.\d*)?|\.\d+)"


class Excerpt(NamedTuple):
    """A line of a transcript."""

    id: str
    split: str | None  # None only where it is left out
    recording: str  # its role name
    start: float
    end: float
    channel: int | None
    text: str
    raw_text: str
    speaker_id: str | None
    extras: dict[str, Any]
    left_out: str | None = None  # the reason


class LongFormCorpus[OptionsT: Options](Corpus[OptionsT]):
    @abstractmethod
    def excerpts(self, inventory: Inventory) -> Iterator[Excerpt]:
        """From the texts alone. It is also asked before the audio has been listed, and with only some of the texts."""

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"start": pa.float64(), "end": pa.float64()}

    def segments(self, inventory: Inventory) -> Mapping[str, list[Segment]]:
        kept = (each for each in self.excerpts(inventory) if not each.left_out and self.wants(each.split))
        return _PackedSegments(kept)

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        recording = None
        for recording, excerpts in groupby(self.excerpts(inventory), attrgetter("recording")):
            audio = inventory.audio.claim(recording)
            for each in excerpts:
                if each.left_out or not audio or not each.split:
                    yield Omission(each.id, each.split, each.left_out or NO_AUDIO)
                else:
                    clip = Clip(audio, each.start, each.end, each.channel)
                    extras = each.extras | {"start": each.start, "end": each.end}
                    yield Utterance(each.id, each.split, clip, each.text, each.raw_text, each.speaker_id, extras)
        if not recording and inventory.audio and not inventory.findings and not inventory.unreadable:
            raise self.no_transcripts()
        yield from self.unmentioned(inventory)

    def unmentioned(self, inventory: Inventory) -> Iterator[Finding]:
        return (damage(inventory.audio[name].path, UNMENTIONED) for name in inventory.audio.unclaimed())


class _PackedSegments(Mapping[str, list[Segment]]):
    """Each worker that reads a tar gets them all, and there can be millions."""

    def __init__(self, excerpts: Iterator[Excerpt]) -> None:
        self._runs: dict[str, list[bytes]] = {}
        for recording, run in groupby(excerpts, attrgetter("recording")):
            cuts = [(each.id, each.start, each.end, each.channel) for each in run]
            self._runs.setdefault(recording, []).append(marshal.dumps(cuts))

    def __getitem__(self, recording: str) -> list[Segment]:
        return [Segment(*cut) for run in self._runs[recording] for cut in marshal.loads(run)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)
