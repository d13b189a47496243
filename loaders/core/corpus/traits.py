"""What a corpus tells the writers and the report about itself, so that they need not know it by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..sources import CORPORA, source_type


class Traits(NamedTuple):
    file_prefix: str = ""  # of the manifests that DeepSpeech's importer wrote for it
    recording_column: str | None = None  # where it has neither `recording_id` nor `conversation_id`
    stand_in_speakers: tuple[str, str] | None = None  # how such ids begin, and why there are no real ones
    # Why a finding of `info` is to be expected, for those that are:
    shared_speakers: str | None = None
    shared_recordings: str | None = None
    empty_evaluation_text: str | None = None


def traits_of(source: str, settings: Mapping[str, Any]) -> Traits:
    """Shards that were made from other shards go by the settings of the first conversion."""
    while "made_from" in settings:
        settings = settings["made_from"]
    return source_type(source).traits(settings) if source in CORPORA else Traits()
