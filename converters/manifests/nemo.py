"""NeMo: JSON Lines over loose files and, for a split that has shards, a tarred manifest over those."""

import json
from collections.abc import Iterator
from typing import Any

from ...loaders.core.format import SHARD, sample_key
from .export import Export
from .rows import Row

_encode = json.JSONEncoder().encode  # in ASCII, since NeMo opens manifests in the locale's encoding


def write(export: Export) -> None:
    splits = export.index.splits
    for name, rows in export.manifests():
        loose, tarred = export.file_names(name)
        if not any(splits[part].in_place and splits[part].shards for part in export.parts[name]):
            export.write(loose, (_loose_line(export, row) for row in rows))
        if name in splits and splits[name].shards:
            export.write(tarred, _tarred_lines(export, name))


def _loose_line(export: Export, row: Row) -> str:
    pairs = zip(export.index.audio_columns, row.places, strict=True)
    paths = {f"{column}_filepath": export.relative(place) for column, place in pairs}
    return _line(paths, row.duration, row.text, row.id, row.speaker)


def _tarred_lines(export: Export, split: str) -> Iterator[str]:
    """In stored order, so that each shard's lines are together."""
    rows = export.tables.stored(split).values(SHARD, "duration", "text", "id", "speaker_id")
    for shard, duration, text, utterance_id, speaker in rows:
        member = f"{sample_key(utterance_id)}.{export.index.splits[split].codec}"
        yield _line({"audio_filepath": member, "shard_id": shard}, duration, text, utterance_id, speaker)


def _line(audio: dict[str, Any], duration: float, text: str | None, utterance_id: str, speaker: str | None) -> str:
    fields = audio | {"duration": duration, "text": text, "id": utterance_id, "speaker": speaker}
    return _encode({key: value for key, value in fields.items() if value is not None})
