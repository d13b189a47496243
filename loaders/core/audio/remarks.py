"""What was done to an utterance's audio, or found in it, that a user may want to know."""

from enum import IntFlag


class Remark(IntFlag):
    """Indexes store these values, so they never change."""

    RESAMPLED = 1
    SCALED = 2
    MIXED_DOWN = 4
    ONE_CHANNEL = 8
    SILENT = 16
    CLIPPED_TO_END = 32
    SPARE_BYTE = 64

    @property
    def topic(self) -> str:
        """For a summary."""
        return _TOPICS[self]


_TOPICS = {
    Remark.RESAMPLED: "utterances resampled",
    Remark.SCALED: "utterances scaled to fit full scale",
    Remark.MIXED_DOWN: "utterances mixed down to mono",
    Remark.ONE_CHANNEL: "utterances taken from one channel, since their channels cancel",
    Remark.SILENT: "silent utterances",
    Remark.CLIPPED_TO_END: "segments clipped to the end of their audio",
    Remark.SPARE_BYTE: "files whose spare last byte was dropped",
}
