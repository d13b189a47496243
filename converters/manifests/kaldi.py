"""Kaldi: a data folder for each split, in which utterances sort as their speakers do."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.prepare.tables import python_rows
from ...loaders.shards.sample import sample_key
from .export import BROKEN_LINE, LINE_BREAK, Export, batches
from .rows import Row, is_ascending

_RESERVED = re.compile(r"(?<!\w)(</?s>|#0)(?!\w)")
_UNFIT_IN_NAME = re.compile(r"[\s#<\x00-\x1f\x7f-\x9f]")
_UNFIT_IN_PREFIX = re.compile(r"[^\w.]")  # includes all that sorts before the hyphen
_FILES = ("wav.scp", "text", "utt2dur", "utt2spk")  # each has a line for every utterance
_SCHEMA = pa.schema(dict.fromkeys((*_FILES, "key", "id", "gender"), pa.string()))


def write(export: Export) -> None:
    def objection(row: Row) -> str | None:
        # No shell sees a plain path, so only what Kaldi itself would take for a command or a new line is unsafe.
        if "|" in (path := export.absolute(row.audio)) or LINE_BREAK.search(path):
            return "the path has a | or a line break"
        if LINE_BREAK.search(row.text or ""):
            return BROKEN_LINE
        return "the text has <s>, </s> or #0" if _RESERVED.search(row.text or "") else None

    for name, rows in export.manifests(objection):
        table = _in_order(pa.concat_tables(map(_table, batches(_entry(export, row) for row in rows))))
        for file in _FILES:
            export.write(f"{name}/{file}", map(" ".join, _values(table, "key", file)))
        speakers = groupby(_values(table, "utt2spk", "key"), itemgetter(0))
        export.write(f"{name}/spk2utt", (" ".join((speaker, *(key for _, key in own))) for speaker, own in speakers))
        if not table["gender"].null_count:
            genders = groupby(_values(table, "utt2spk", "gender"), itemgetter(0))
            export.write(f"{name}/spk2gender", (" ".join(next(own)) for _, own in genders))


def _entry(export: Export, row: Row) -> tuple[str | None, ...]:
    """An utterance without a speaker is its own."""
    name = _name(row.id)
    speaker = _name(row.speaker) if row.speaker else name
    key = name if not row.speaker or name.startswith(f"{speaker}-") else f"{speaker}-{name}"
    words = " ".join((row.text or "").split())
    return export.absolute(row.audio), words, str(row.duration), speaker, key, name, row.gender


def _name(value: str) -> str:
    return sample_key(value) if _UNFIT_IN_NAME.search(value) else value


def _in_order(table: pa.Table) -> pa.Table:
    if not is_ascending(table["key"]):
        table = table.sort_by("key")
    if is_ascending(table["key"]) and is_ascending(table["utt2spk"], may_repeat=True):
        return table
    # Speakers such as `a` and `a-b` interleave. Once no speaker has a hyphen, and every key has its prefix, none can.
    speakers = pa.array(_UNFIT_IN_PREFIX.sub(_escape, speaker) for (speaker,) in _values(table, "utt2spk"))
    keys = pc.binary_join_element_wise(speakers, table["id"], "-")
    table = table.drop_columns(["key", "utt2spk"]).append_column("key", keys).append_column("utt2spk", speakers)
    return table.sort_by("key")


def _escape(match: re.Match[str]) -> str:
    return "".join(f"={byte:02X}" for byte in match[0].encode())


def _table(entries: list[tuple[str | None, ...]]) -> pa.Table:
    return pa.table(list(map(list, zip(*entries, strict=True))), schema=_SCHEMA)


def _values(table: pa.Table, *columns: str) -> Iterator[tuple[str, ...]]:
    return python_rows(*table.select(columns).columns)
