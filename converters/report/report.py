"""`info`: what an output folder holds, and what in it deserves a look."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ...loaders.core.format import SKIPPED, Index, as_array, damaged_skipped
from ...loaders.core.storage import Folder, Location, open_folder
from ...loaders.core.tables import Condition, Table
from .concerns import EXAMPLES
from .overlaps import overlaps
from .profile import EVALUATION, NEITHER, TRAINING, Profile
from .terminal import render_text
from .transcripts import empty_text, evaluation_only, too_much_text, unseen_characters

_CHECKS = overlaps, too_much_text, evaluation_only, empty_text
_OMISSION = pa.schema(dict.fromkeys(("id", "split", "reason", "file", "format"), pa.string()))


class Report:
    def __init__(self, folder: Folder, where: str | None) -> None:
        index = Index.read(folder)
        selected = None if where is None else _selected(folder, index, where)
        left_out, profile = _left_out(folder), Profile(folder, index)
        concerns = sorted((each for check in _CHECKS for each in check(profile)), key=lambda each: each.expected)
        self._folder, self._profile = folder, profile
        self._facts = {
            "source": index.source,
            "about": asdict(index.about),
            "settings": index.settings,
            "columns": [*index.audio_columns, *index.columns],
            "splits": {name: profile.describe(name) for name in profile.splits},
            "merges": index.merges,
            "where": selected,
            "left_out": left_out,
            "evaluation_only_characters": list(unseen_characters(profile)),
            "findings": list(map(asdict, concerns)),
            "not_checked": [{"kind": kind, "reason": reason} for kind, reason in _not_checked(profile)],
        }

    def to_dict(self) -> dict[str, Any]:
        """Only JSON values."""
        return deepcopy(self._facts)

    def to_text(self) -> str:
        """Plain text with no control character but the newline. Print it as it is."""
        return render_text(self._facts)

    def to_html(self) -> str:
        """One page that needs no other file. Only this reads audio: a few utterances of each split."""
        from .page import render_page

        return render_page(self._facts, self._folder, self._profile)


def info(out: Location, *, where: str | None = None, storage_options: Mapping[str, Any] | None = None) -> Report:
    """Describe a finished output folder from its index, without reading audio."""
    return Report(open_folder(out, storage_options), where)


def _not_checked(profile: Profile) -> Iterator[tuple[str, str]]:
    """Each kind of check that lacks what it needs, and why, so that silence is not taken for a clean result."""
    subject = "Overlap of training and evaluation"
    if not profile.named(TRAINING) or not profile.named(EVALUATION):
        wanted = "dev, valid, test or eval" if profile.named(TRAINING) else "train"
        yield "overlap", f"{subject}: no split is named like {wanted}."
    else:
        if nameless := [name for name in profile.named(TRAINING, EVALUATION) if not profile.totals[name]["speakers"]]:
            yield "shared_speakers", f"Shared speakers: there are no speaker ids in {', '.join(nameless)}."
        elif stand_ins := profile.traits.stand_in_speakers:
            speakers = profile.rows.select(f"SELECT DISTINCT speaker_id FROM rows WHERE role = {EVALUATION}")
            if all(speaker.startswith(stand_ins[0]) for (speaker,) in speakers.values() if speaker):
                yield "shared_speakers", f"Shared speakers: {stand_ins[1]}."
        if "recording" not in profile.rows.schema.names:
            yield "shared_recordings", "Shared recordings: there is no column such as recording_id."
        if others := profile.named(NEITHER):
            yield "overlap", f"{subject}: by name, neither includes {', '.join(others)}."
    if untranscribed := [name for name in profile.splits if not profile.totals[name]["texts"]]:
        yield "text", f"Text: there are no transcripts in {', '.join(untranscribed)}."


def _selected(folder: Folder, index: Index, where: str) -> dict[str, Any]:
    """What the condition keeps and drops of each split."""
    splits, condition = {}, Condition(where, index.schema(folder))
    for name in index.splits:
        counts = np.zeros((2, 2))
        for rows in index.table_parts(folder, name, list({"duration", *condition.columns}), 1 << 17):
            kept = condition.mask(rows)
            counts += np.bincount(kept, minlength=2), np.bincount(kept, as_array(rows["duration"]) / 3600, 2)
        sides = ({"utterances": int(count), "hours": hours} for count, hours in counts.T.tolist())
        splits[name] = dict(zip(("dropped", "kept"), sides, strict=True))
    return {"condition": where, "splits": splits}


def _left_out(folder: Folder) -> list[dict[str, Any]]:
    """One entry for each reason, and for each format that alone lacks some utterances. The most frequent is first."""
    if not (data := folder.read(SKIPPED)) or data.isspace():
        return []
    try:
        parsing = pyarrow.json.ParseOptions(_OMISSION, unexpected_field_behavior="ignore")
        batches = pyarrow.json.open_json(pa.BufferReader(data), parse_options=parsing)
        lines = Table(pa.Table.from_batches([batch]) for batch in batches)
    except pa.ArrowInvalid:
        raise damaged_skipped(folder) from None
    entries = lines.select(f"""
        SELECT reason, format, count(*) AS count, ifnull(histogram(split), MAP {{}}) AS splits,
            ifnull(min_by(ifnull(id, file), rowid, {EXAMPLES}) FILTER (ifnull(id, file) NOTNULL), []) AS examples
        FROM rows GROUP BY reason, format ORDER BY count DESC, min(rowid)""").read()
    if entries["reason"].null_count:
        raise damaged_skipped(folder)
    return entries.to_pylist(maps_as_pydicts="strict")
