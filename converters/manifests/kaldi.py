"""Kaldi: a data folder for each split, in which utterances sort as their speakers do."""

import re
from collections.abc import Iterable
from itertools import groupby, pairwise
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.format import sample_key
from ...loaders.core.tables import Table
from .export import BROKEN_LINE, LINE_BREAK, Export, batches
from .rows import Row

_RESERVED = re.compile(r"(?<!\w)(</?s>|#0)(?!\w)")
_UNFIT_IN_NAME = re.compile(r"[\s#<\x00-\x1f\x7f-\x9f]")
_UNFIT_IN_PREFIX = re.compile(r"[^\w.]")  # includes all that sorts before the hyphen
_SCHEMA = pa.schema(dict.fromkeys(("path", "text", "duration", "speaker", "key", "id", "gender"), pa.string()))


def write(export: Export) -> None:
    def objection(row: Row) -> str | None:
        # No shell sees a plain path, so only what Kaldi itself would take for a command or a new line is unsafe.
        if "|" in (path := export.absolute(row.audio)) or LINE_BREAK.search(path):
            return "the path has a | or a line break"
        if LINE_BREAK.search(row.text or ""):
            return BROKEN_LINE
        return "the text has <s>, </s> or #0" if _RESERVED.search(row.text or "") else None

    for name, rows in export.manifests(objection):
        table = _in_order(Table(map(_table, batches(_entry(export, row) for row in rows))))
        *by_utterance, spk2utt, spk2gender = export.file_names(name)
        for file, column in zip(by_utterance, _SCHEMA.names, strict=False):
            export.write(file, map(" ".join, table.values("key", column)))
        speakers = groupby(table.values("speaker", "key"), itemgetter(0))
        export.write(spk2utt, (" ".join((speaker, *(key for _, key in own))) for speaker, own in speakers))
        if not table.select("SELECT key FROM rows WHERE gender IS NULL LIMIT 1"):
            genders = groupby(table.values("speaker", "gender"), itemgetter(0))
            export.write(spk2gender, (" ".join(next(own)) for _, own in genders))


def _entry(export: Export, row: Row) -> tuple[str | None, ...]:
    """An utterance without a speaker is its own."""
    name = _name(row.id)
    speaker = _name(row.speaker) if row.speaker else name
    key = name if not row.speaker or name.startswith(f"{speaker}-") else f"{speaker}-{name}"
    words = " ".join((row.text or "").split())
    return export.absolute(row.audio), words, str(row.duration), speaker, key, name, row.gender


def _name(value: str) -> str:
    return sample_key(value) if _UNFIT_IN_NAME.search(value) else value


def _in_order(table: Table) -> Table:
    table = table.sorted("key")
    neighbours = pairwise(table.values("key", "speaker"))
    if all(key < next_key and speaker <= next_speaker for (key, speaker), (next_key, next_speaker) in neighbours):
        return table
    return Table(map(_with_plain_speakers, table.parts())).sorted("key", "id")


def _with_plain_speakers(rows: pa.Table) -> pa.Table:
    """Speakers such as `a` and `a-b` interleave. Once none has a hyphen, and every key has its prefix, none can."""
    speakers = pa.array([_UNFIT_IN_PREFIX.sub(_escape, speaker) for speaker in rows["speaker"].to_pylist()])
    keys = pc.binary_join_element_wise(speakers, rows["id"], "-")
    return rows.drop_columns(["key", "speaker"]).append_column("key", keys).append_column("speaker", speakers)


def _escape(match: re.Match[str]) -> str:
    return "".join(f"={byte:02X}" for byte in match[0].encode())


def _table(entries: Iterable[tuple[str | None, ...]]) -> pa.Table:
    return pa.table(list(map(list, zip(*entries, strict=True))), schema=_SCHEMA)
