"""A Kaldi data folder."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...core.errors import DamageError
from ...core.tables import DiskDict
from ..document import Document
from ..listed import WORKING_FOLDER, ListedUtterance, Reference, refuse_command, seconds

_BASES = ("", "../..", WORKING_FOLDER)  # recipes run two folders above data/train
_GAP = re.compile(r"[ \t]+")


def read_kaldi(scp: Document) -> Iterator[ListedUtterance]:
    segments, text_file, utt2spk, spk2gender = map(scp.sibling, ("segments", "text", "utt2spk", "spk2gender"))
    paths, texts, speakers, genders = map(_by_key, (segments and scp, text_file, utt2spk, spk2gender))
    listing, sides = segments or scp, _by_key(scp.sibling("reco2file_and_channel"))
    for key, line in _first_lines(listing, DiskDict()):
        text, speaker = texts.claim(key) if text_file else None, speakers.get(key) if utt2spk else None
        try:
            audio = _segment(line, paths) if segments else _recording(line)
            if sides and audio.channel is scp.options.channel is None:
                side = sides.get(line.split()[0] if segments else key, "").rpartition(" ")[2]
                audio = replace(audio, channel={"A": 0, "B": 1}.get(side), may_be_cut=True)
            for file, value in ((text_file, text), (utt2spk, speaker)):
                if file and value is None:
                    raise DamageError(f"it has no line in {file.name}")
        except DamageError as error:
            listing.report_damage(key, error, key)
            continue
        # Always a column, since splits differ in having the file.
        extras = {"gender": genders.get(speaker) if spk2gender and speaker else None}
        # An utterance that is its own speaker is Kaldi's way to say that the speaker is unknown.
        yield ListedUtterance(key, key, audio, text, speaker if speaker not in ("", key) else None, extras)
    if text_file:
        for key in texts.unclaimed():
            text_file.report_damage(key, f"it has no line in {listing.name}", key)


def _by_key(document: Document | None) -> DiskDict[str, str]:
    values = DiskDict[str, str]()
    for _ in _first_lines(document, values) if document else ():
        pass
    return values


def _first_lines(document: Document, seen: DiskDict[str, str]) -> Iterator[tuple[str, str]]:
    for number, line in document.filled_lines():
        key, value = (*_GAP.split(line, 1), "")[:2]
        if seen.add(key, value):
            yield key, value
        else:
            document.report_damage(f"line {number}", f"the id {key} is listed more than once", key)


def _recording(path: str) -> Reference:
    if path.endswith("|") or path.startswith("|"):
        raise refuse_command("wav.scp")
    return Reference.parse(path, _BASES)


def _segment(line: str, paths: DiskDict[str, str]) -> Reference:
    fields = line.split()
    if len(fields) not in (3, 4):
        raise DamageError("expected an utterance id, a recording id, a start and an end")
    recording, first, last, *channel = fields
    if (path := paths.get(recording)) is None:
        raise DamageError(f"its recording {recording} has no line in wav.scp")
    start, end = seconds(first, "start"), None if last in ("-1", "-1.0", "-1.00") else seconds(last, "end")
    return _recording(path).cut(start, end, channel=int(seconds(channel[0], "channel")) if channel else None)
