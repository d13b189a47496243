"""A Kaldi data folder."""

import re
from collections.abc import Iterator

from ..errors import DamageError
from ..utterance import Omission, damage
from .document import Document
from .entry import WORKING_FOLDER, Entry, Reference, refuse_command, seconds, span

_BASES = ("", "../..", WORKING_FOLDER)  # recipes run two folders above data/train
_GAP = re.compile(r"[ \t]+")


def read_kaldi(scp: Document) -> Iterator[Entry | Omission]:
    faults: list[Omission] = []
    names = ("segments", "text", "utt2spk", "spk2gender")
    paths = _table(scp, faults) or {}
    segments, texts, speakers, genders = (_table(scp.sibling(name), faults) for name in names)
    yield from faults
    utterances, listing = (paths, scp.name) if segments is None else (segments, "segments")
    for key, line in utterances.items():
        try:
            audio = _recording(line) if segments is None else _segment(line, paths)
            for name, table in (("text", texts), ("utt2spk", speakers)):
                if table is not None and key not in table:
                    raise DamageError(f"it has no line in {name}")
        except DamageError as error:
            yield damage(listing, f"{key}: {error}", key)
            continue
        speaker = speakers[key] if speakers else ""
        extras = {"gender": genders.get(speaker) if genders else None}  # always, since splits differ in having the file
        # An utterance that is its own speaker is Kaldi's way to say that the speaker is unknown.
        yield Entry(
            key, key, audio, texts[key] if texts else None, speaker if speaker not in ("", key) else None, extras
        )
    for key in texts or ():
        if key not in utterances:
            yield damage("text", f"{key}: it has no line in {listing}", key)


def _table(document: Document | None, faults: list[Omission]) -> dict[str, str] | None:
    if document is None:
        return None
    table: dict[str, str] = {}
    for number, line in document.filled_lines():
        key, *rest = _GAP.split(line, 1)
        if key in table:
            faults.append(document.damage(f"line {number}", f"the id {key} is listed more than once", key))
        else:
            table[key] = "".join(rest)
    return table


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
