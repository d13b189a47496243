"""A Kaldi data folder."""

import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DamageError
from ..tables.batches import python_rows
from ..utterance import Omission, damage
from .document import Document
from .entry import BATCH, WORKING_FOLDER, Entry, Reference, refuse_command, seconds, span

_BASES = ("", "../..", WORKING_FOLDER)  # recipes run two folders above data/train
_GAP = re.compile(r"[ \t]+")
_SCHEMA = pa.schema({"line": pa.int64(), "key": pa.string(), "value": pa.string()})


def read_kaldi(scp: Document) -> Iterator[Entry | Omission]:
    faults: list[Omission] = []
    paths = _table(scp, faults)
    siblings = map(scp.sibling, ("segments", "text", "utt2spk", "spk2gender"))
    segments, texts, speakers, genders = (_table(document, faults) if document else None for document in siblings)
    yield from faults
    utterances, listing = (paths, scp.name) if segments is None else (segments, "segments")
    recordings = {} if segments is None else dict(python_rows(paths["key"], paths["value"]))
    keys = utterances["key"]
    their_speakers = _look_up(speakers, keys)
    columns = keys, utterances["value"], _look_up(texts, keys), their_speakers, _look_up(genders, their_speakers)
    for key, line, text, speaker, gender in python_rows(*columns):
        try:
            audio = _recording(line) if segments is None else _segment(line, recordings)
            for name, table, value in (("text", texts, text), ("utt2spk", speakers, speaker)):
                if table is not None and value is None:
                    raise DamageError(f"it has no line in {name}")
        except DamageError as error:
            yield damage(listing, f"{key}: {error}", key)
            continue
        extras = {"gender": gender}  # always, since splits differ in having the file
        # An utterance that is its own speaker is Kaldi's way to say that the speaker is unknown.
        yield Entry(key, key, audio, text, speaker if speaker not in ("", key) else None, extras)
    if texts is not None:
        for (key,) in python_rows(texts["key"].filter(pc.invert(pc.is_in(texts["key"], keys)))):
            yield damage("text", f"{key}: it has no line in {listing}", key)


def _table(document: Document, faults: list[Omission]) -> pa.Table:
    """Each key's first line."""
    lines, parts = document.filled_lines(), [_SCHEMA.empty_table()]
    while batch := [(number, *_GAP.split(line, 1), "")[:3] for number, line in islice(lines, BATCH)]:
        parts.append(pa.table(list(map(list, zip(*batch, strict=True))), schema=_SCHEMA))
    table = pa.concat_tables(parts)
    is_first = pc.equal(table["line"], _look_up(table, table["key"], "line"))
    repeats = table.filter(pc.invert(is_first))
    for number, key in python_rows(repeats["line"], repeats["key"]):
        faults.append(document.damage(f"line {number}", f"the id {key} is listed more than once", key))
    return table.filter(is_first) if len(repeats) else table


def _look_up(table: pa.Table | None, keys: pa.ChunkedArray, column: str = "value") -> pa.ChunkedArray:
    """Null where a key, or the whole file, is absent."""
    table = _SCHEMA.empty_table() if table is None else table
    return table[column].take(pc.index_in(keys, table["key"]))


def _recording(path: str) -> Reference:
    if path.endswith("|") or path.startswith("|"):
        raise refuse_command("wav.scp")
    return Reference(path, _BASES)


def _segment(line: str, paths: dict[str, str]) -> Reference:
    fields = line.split()
    if len(fields) not in (3, 4):
        raise DamageError("expected an utterance id, a recording id, a start and an end")
    recording, first, last, *channel = fields
    if recording not in paths:
        raise DamageError(f"its recording {recording} has no line in wav.scp")
    start, end = span(seconds(first, "start"), None if last in ("-1", "-1.0", "-1.00") else seconds(last, "end"))
    number = int(seconds(channel[0], "channel")) if channel else None
    return _recording(paths[recording])._replace(start=start, end=end, channel=number)
