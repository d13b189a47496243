"""Lhotse: recordings, supervisions and cuts, one of each for an utterance."""

import gzip
from contextlib import ExitStack
from typing import Any

import orjson

from ...loaders.core.format import BLOCK, member_size
from .export import Export, batches
from .rows import Place, Row


def write(export: Export) -> None:
    def objection(row: Row) -> str | None:
        is_cut_short = row.audio.offset is not None and "?" in export.absolute(row.audio)
        return "Lhotse cannot point into a tar whose path has a ?" if is_cut_short else None

    for name, rows in export.manifests(objection):
        with ExitStack() as stack:
            files = [stack.enter_context(export.create(each)) for each in export.file_names(name)]
            # With no name or time in its header, equal content gives equal bytes.
            packed = [stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)) for file in files]
            for batch in batches(_records(export, row) for row in rows):
                for file, lines in zip(packed, zip(*batch, strict=True), strict=True):
                    file.write(b"\n".join((*lines, b"")))


def _records(export: Export, row: Row) -> tuple[bytes, ...]:
    span = {"start": 0, "duration": row.duration, "channel": list(range(row.channels)) if row.channels > 1 else 0}
    language = export.index.about.language or row.language
    labels = {"text": row.text, "language": language, "speaker": row.speaker, "gender": row.gender}
    supervision = {"id": row.id, "recording_id": row.id, **span}
    supervision |= {key: value for key, value in labels.items() if value is not None}
    recording = _recording(export, row, row.id, row.audio)
    kind = "MultiCut" if row.channels > 1 else "MonoCut"
    cut = {"id": row.id, **span, "supervisions": [supervision], "recording": recording, "type": kind}
    if others := list(zip(export.index.audio_columns[1:], row.places[1:], strict=True)):
        cut["custom"] = {column: _recording(export, row, f"{row.id}-{column}", place) for column, place in others}
    return orjson.dumps(recording), orjson.dumps(supervision), orjson.dumps(cut)


def _recording(export: Export, row: Row, recording_id: str, place: Place) -> dict[str, Any]:
    source = export.absolute(place)  # Lhotse takes a relative path from the working folder
    kind = "url" if "://" in source else "file"
    if place.offset is not None:
        header = place.offset - BLOCK
        kind, source = "shar_ptr", f"{source}?o={header}&e={header + member_size(place.size or 0)}"
    return {
        "id": recording_id,
        "sources": [{"type": kind, "channels": list(range(row.channels)), "source": source}],
        "sampling_rate": row.rate,
        "num_samples": row.frames,
        "duration": row.duration,
        "channel_ids": list(range(row.channels)),
    }
