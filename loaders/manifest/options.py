"""What `--set` can say about a manifest."""

import io
from dataclasses import dataclass
from typing import Annotated, Any

from ..core.corpus import AttributionOptions
from .splits import legal_split


def _channel(value: Any) -> int | None:
    text = str(value).strip().upper()
    if text not in ("A", "B", "NONE") and not text.isdecimal():
        raise ValueError
    return None if text == "NONE" else int(text) if text.isdecimal() else "AB".index(text)


def _encoding(value: Any) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), str(value))
    except LookupError:
        raise ValueError from None
    return str(value)


def _split(value: Any) -> str | None:
    if value is not None and not legal_split(str(value)):
        raise ValueError
    return None if value is None else legal_split(str(value))


@dataclass(frozen=True)
class ManifestOptions(AttributionOptions):
    split: Annotated[str | None, _split, "a name, such as train"] = None
    audio_column: str | None = None
    clean_audio_column: str | None = None
    text_column: str | None = None  # `none` where there are no transcripts
    id_column: str | None = None
    speaker_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    audio_root: str | None = None
    channel: Annotated[int | None, _channel, "a channel's number, counting from 0"] = None
    raw_rate: int | None = None  # of headerless files whose rows give none
    encoding: Annotated[str, _encoding, "an encoding, such as cp1252, cp949 or utf-16"] = "utf-8"
