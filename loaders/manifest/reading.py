"""One manifest's entries as utterances: each with its audio found, and with an id."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import soundfile

from ..core.archives import File, PackedFile, Packing
from ..core.corpus import Clip, Omission, Utterance
from ..core.errors import DamageError
from ..core.tables.squeezed import SqueezedList
from .columns import as_text
from .document import Document
from .entry import Entry, Reference
from .locator import Locator
from .members import Archives
from .naming import Namer

_BATCH = 64  # with more objects alive, the garbage collector takes a third of the time
_RECENT_RECORDINGS = 1 << 15

# Plain tuples, which pickle several times as fast as objects.
_Cut = tuple[PackedFile, float, float | None, int | None]  # a `Clip`
_Row = tuple[str, bool, list[_Cut], str | None, str | None, str | None, dict[str, Any]]


class Reading:
    def __init__(self, document: Document, split: str, entries: Iterable[Entry | Omission]) -> None:
        self.split = split
        self.omissions: list[Omission] = []
        self.more_audio: list[str] | None = None  # the first entry settles the further audio columns
        locator = Locator(document.folder, document.options.audio_root)
        self.folders = locator.folders
        self._channel = document.options.channel
        self._rows = SqueezedList[_Row](_BATCH)
        self._packing = Packing()
        self._archives = Archives()
        self._namer = Namer()
        self._find, self._find_again = locator.find, lru_cache(_RECENT_RECORDINGS)(locator.find)
        self._rate = lru_cache(_RECENT_RECORDINGS)(_rate_of)
        for entry in entries:
            if isinstance(entry, Entry):
                try:
                    self._rows.append(self._row(entry))
                    continue
                except DamageError as error:
                    entry = document.damage(entry.place, error, entry.id or _stem(entry.audio.path))
            self.omissions.append(entry._replace(split=split))
        del self._find, self._find_again, self._rate, self._archives

    def batches(self) -> Iterator[list[Utterance]]:
        """New objects on each call."""
        # One object for a recording, so that it is decoded once for all its segments.
        recording = lru_cache(_RECENT_RECORDINGS)(self._packing.unpack)
        for rows in self._rows.batches():
            yield [self._utterance(row, recording) for row in rows]

    def _utterance(self, row: _Row, recording: Callable[[PackedFile], File]) -> Utterance:
        name, is_id, cuts, text, raw_text, speaker_id, extras = row
        audio, *others = [
            Clip(recording(address) if start or end else self._packing.unpack(address), start, end, channel)
            for address, start, end, channel in cuts
        ]
        utterance_id = name if is_id else self._namer.name(name, audio)
        return Utterance(utterance_id, self.split, audio, text, raw_text, speaker_id, dict(extras), tuple(others))

    def _row(self, entry: Entry) -> _Row:
        cut, file, suggested_id = self._cut(entry.audio)
        more_audio = entry.more_audio or {}
        if self.more_audio is None:
            self.more_audio = sorted(more_audio)
        if (more_audio or self.more_audio) and sorted(more_audio) != self.more_audio:
            raise DamageError(f"its further audio is {sorted(more_audio)}, but the first row's is {self.more_audio}")
        cuts = [cut]
        for name in self.more_audio:
            cuts.append(self._cut(_aligned(more_audio[name], entry.audio))[0])
        raw_text = as_text(entry.extras.pop("raw_text", entry.text), "raw_text")
        if not entry.id:
            self._namer.see(suggested_id, Clip(file, *cut[1:]))
        return entry.id or suggested_id, bool(entry.id), cuts, entry.text, raw_text, entry.speaker_id, entry.extras

    def _cut(self, reference: Reference) -> tuple[_Cut, File, str]:
        path, bases, start, end, channel, counts_samples, part = reference
        loose = (self._find_again if start or end or part is not None else self._find)(path, bases)
        file, suggested_id = (loose, _stem(loose.stored_as)) if part is None else self._archives.member(loose, part)
        if counts_samples and (start or end):
            rate = self._rate(file)
            start, end = start / rate, end and end / rate
        return (self._packing.pack(file), start, end, self._channel if channel is None else channel), file, suggested_id


def _rate_of(file: File) -> int:
    try:
        with soundfile.SoundFile(file.open()) as sound:
            return sound.samplerate
    except soundfile.SoundFileError:
        raise DamageError(f"{file.path} cannot be decoded") from None


def _aligned(other: Reference, audio: Reference) -> Reference:
    """A segment applies to both sides of a pair."""
    return other._replace(start=audio.start, end=audio.end, counts_samples=audio.counts_samples)


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
