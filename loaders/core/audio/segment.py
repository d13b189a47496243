"""The part of a recording that one utterance takes."""

import sys

from msgspec import Struct
from msgspec.structs import replace

from ..errors import DamageError

_MAX_OVERRUN = 0.5  # seconds by which a segment may pass the end of its recording, as in Kaldi
LISTED_SLACK = 0.1  # seconds by which a listed duration may fall short, being rounded or another decoder's


class Segment(Struct, frozen=True, gc=False):
    utterance_id: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    raw_rate: int | None = None  # of a file that has no header
    may_be_cut: bool = False  # the file may already be just this stretch, or just this channel
    follows_video: bool = False  # the times are a player's, and do not count from the first sample
    gain: float | None = None  # in dB, in place of the gain that this segment would get by itself

    def within(self, seconds: float, channels: int) -> Segment:
        """Without what has been done to such a recording already."""
        segment = replace(self, channel=None) if channels == 1 else self
        is_all = self.end is not None and -LISTED_SLACK <= self.end - self.start - seconds <= _MAX_OVERRUN
        return replace(segment, start=0.0, end=None) if is_all else segment

    def span(self, frames: int | None, rate: int) -> tuple[int, int]:
        """Its first frame and the one after its last, in a recording whose length may be unknown."""
        frames = sys.maxsize if frames is None else frames
        last = frames if self.end is None else min(round(self.end * rate), frames)
        return min(round(self.start * rate), last), last

    def overruns(self, frames: int, rate: int) -> bool:
        """Whether it ends beyond a recording of this length. Raises if that is too far."""
        last = frames if self.end is None else round(self.end * rate)
        if last - frames > _MAX_OVERRUN * rate:
            raise DamageError(
                f"{self.utterance_id} ends at {last / rate:.2f} s, but the audio ends at {frames / rate:.2f} s"
                + ". If a manifest's times are not to cut it, add --set start_column=none" * self.may_be_cut
            )
        return last > frames

    def empty_error(self) -> DamageError:
        return DamageError(f"it holds no samples for {self.utterance_id}")
