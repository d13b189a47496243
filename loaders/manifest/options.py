"""What `--set` can say about a manifest."""

from dataclasses import dataclass
from typing import Annotated, Any

from ..core.corpus.imported import ImportOptions, TextEncoding


def channel_number(value: Any) -> int | None:
    """None unless it is A, B, or a number that counts from 0."""
    text = str(value).strip().upper()
    return int(text) if text.isdecimal() else {"A": 0, "B": 1}.get(text)


def _channel(value: Any) -> int | None:
    if (number := channel_number(value)) is None and str(value).lower() != "none":
        raise ValueError
    return number


@dataclass(frozen=True)
class ManifestOptions(ImportOptions):
    audio_column: str | None = None
    clean_audio_column: str | None = None
    text_column: str | None = None  # `none` where there are no transcripts
    id_column: str | None = None
    speaker_column: str | None = None
    start_column: str | None = None  # `none` where nothing is to be cut
    end_column: str | None = None
    columns: tuple[str, ...] = ()  # of a table without a header
    audio_root: str | None = None
    channel: Annotated[int | None, _channel, "a channel's number, counting from 0"] = None
    raw_rate: int | None = None  # of headerless files whose rows give none
    encoding: TextEncoding = "utf-8"
