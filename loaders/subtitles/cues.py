"""A cue, and the cues that make one utterance."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple


class Cue(NamedTuple):
    start: float
    end: float
    text: str | None  # None for speech that is not transcribed
    raw_text: str
    speaker: str | None = None
    channel: int | None = None


def joined(cues: Iterable[Cue], seconds: float) -> Iterator[Cue]:
    """Neighbours on one channel, for as long as they fit in `seconds`. Cues that are shown together always join."""
    ordered = sorted(dict.fromkeys(cues), key=lambda cue: (cue.channel or 0, cue.start, cue.end))
    for _, its_cues in groupby(ordered, lambda cue: cue.channel):
        group, *rest = its_cues
        for cue in rest:
            fits = round(max(group.end, cue.end) - group.start, 3) <= seconds or cue[:2] == group[:2]
            if fits and group.text and cue.text:
                texts = f"{group.text} {cue.text}", f"{group.raw_text}\n{cue.raw_text}"
                speaker = cue.speaker if cue.speaker == group.speaker else None
                group = Cue(group.start, max(group.end, cue.end), *texts, speaker, cue.channel)
            else:
                yield group
                group = cue
        yield group
