"""A Kaldi data folder."""

import re
from collections.abc import Iterator

from ..core.corpus import Omission, damage
from ..core.errors import DamageError
from ..core.tables.overflow import OverflowDict
from .document import Document
from .entry import WORKING_FOLDER, Entry, Reference, refuse_command, seconds, span

_BASES = ("", "../..", WORKING_FOLDER)  # recipes run two folders above data/train
_GAP = re.compile(r"[ \t]+")


class _Table:
    """Each key's first line."""

    def __init__(self, document: Document, faults: list[Omission]) -> None:
        self.name = document.name
        self._values = OverflowDict()
        self._is_used = bytearray(1)  # by entry number, and those start at 1
        for _ in _first_lines(document, self._values, faults):
            self._is_used.append(False)

    def get(self, key: str) -> str | None:
        if not (found := self._values.find(key)):
            return None
        self._is_used[found[0]] = True
        return found[1].decode()

    def unused(self) -> Iterator[str]:
        if self._is_used.count(False) > 1:
            yield from (key for number, key in self._values.numbered_keys() if not self._is_used[number])


def read_kaldi(scp: Document) -> Iterator[Entry | Omission]:
    faults: list[Omission] = []
    segments = scp.sibling("segments")
    documents = segments and scp, *map(scp.sibling, ("text", "utt2spk", "spk2gender"))
    paths, texts, speakers, genders = (_Table(each, faults) if each else None for each in documents)
    listing = segments or scp
    for key, line in _first_lines(listing, OverflowDict(), faults):
        text, speaker = texts.get(key) if texts else None, speakers.get(key) if speakers else None
        try:
            audio = _segment(line, paths) if paths else _recording(line)
            for table, value in ((texts, text), (speakers, speaker)):
                if table and value is None:
                    raise DamageError(f"it has no line in {table.name}")
        except DamageError as error:
            yield damage(listing.name, f"{key}: {error}", key)
            continue
        # Always a column, since splits differ in having the file.
        extras = {"gender": genders.get(speaker) if genders and speaker else None}
        # An utterance that is its own speaker is Kaldi's way to say that the speaker is unknown.
        yield Entry(key, key, audio, text, speaker if speaker not in ("", key) else None, extras)
    yield from faults
    for key in texts.unused() if texts else ():
        yield damage("text", f"{key}: it has no line in {listing.name}", key)


def _first_lines(document: Document, seen: OverflowDict, faults: list[Omission]) -> Iterator[tuple[str, str]]:
    for number, line in document.filled_lines():
        key, value = (*_GAP.split(line, 1), "")[:2]
        if seen.add(key, value.encode()):
            yield key, value
        else:
            faults.append(document.damage(f"line {number}", f"the id {key} is listed more than once", key))


def _recording(path: str) -> Reference:
    if path.endswith("|") or path.startswith("|"):
        raise refuse_command("wav.scp")
    return Reference(path, _BASES)


def _segment(line: str, paths: _Table) -> Reference:
    fields = line.split()
    if len(fields) not in (3, 4):
        raise DamageError("expected an utterance id, a recording id, a start and an end")
    recording, first, last, *channel = fields
    if (path := paths.get(recording)) is None:
        raise DamageError(f"its recording {recording} has no line in wav.scp")
    start, end = span(seconds(first, "start"), None if last in ("-1", "-1.0", "-1.00") else seconds(last, "end"))
    number = int(seconds(channel[0], "channel")) if channel else None
    return _recording(path)._replace(start=start, end=end, channel=number)
