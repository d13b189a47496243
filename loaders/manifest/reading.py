"""One manifest's entries as utterances: each with its audio found, and with an id."""

import os
from collections.abc import Iterable

import soundfile

from ..archives.files import File, LooseFile
from ..errors import DamageError
from ..utterance import Clip, Omission, Utterance
from .columns import as_text
from .document import Document
from .entry import Entry, Reference
from .locator import Locator
from .members import Archives


class Reading:
    def __init__(self, document: Document, split: str, entries: Iterable[Entry | Omission]) -> None:
        self.split = split
        self.utterances: list[Utterance] = []
        self.omissions: list[Omission] = []
        self.more_audio: list[str] | None = None  # the first entry settles the further audio columns
        self.locator = Locator(document.folder, document.options.audio_root)
        self._channel = document.options.channel
        self._archives = Archives()
        self._shared: dict[str, LooseFile] = {}
        self._rates: dict[File, int] = {}
        self._nameless: list[Utterance] = []
        for entry in entries:
            if isinstance(entry, Entry):
                try:
                    self.utterances.append(self._utterance(entry))
                    continue
                except DamageError as error:
                    entry = document.damage(entry.place, error, entry.id or _stem(entry.audio.path))
            self.omissions.append(entry._replace(split=split))
        _name_after_audio(self._nameless)
        del self._archives, self._shared, self._nameless

    def _utterance(self, entry: Entry) -> Utterance:
        audio, suggested_id = self._clip(entry.audio)
        more_audio = entry.more_audio or {}
        if self.more_audio is None:
            self.more_audio = sorted(more_audio)
        if (more_audio or self.more_audio) and sorted(more_audio) != self.more_audio:
            raise DamageError(f"its further audio is {sorted(more_audio)}, but the first row's is {self.more_audio}")
        others = tuple(self._clip(_aligned(more_audio[name], entry.audio))[0] for name in self.more_audio)
        raw_text = as_text(entry.extras.pop("raw_text", entry.text), "raw_text")
        utterance_id = entry.id or suggested_id
        utterance = Utterance(
            utterance_id, self.split, audio, entry.text, raw_text, entry.speaker_id, entry.extras, others
        )
        if not entry.id:
            self._nameless.append(utterance)
        return utterance

    def _clip(self, reference: Reference) -> tuple[Clip, str]:
        path, bases, start, end, channel, counts_samples, part = reference
        # One object for a recording, so that it is decoded once for all its segments.
        if not (loose := self._shared.get(path)):
            loose = self.locator.find(path, bases)
            if start or end or part is not None:
                self._shared[path] = loose
        file, suggested_id = (loose, _stem(loose.stored_as)) if part is None else self._archives.member(loose, part)
        if counts_samples and (start or end):
            rate = self._rate(file)
            start, end = start / rate, end and end / rate
        return Clip(file, start, end, self._channel if channel is None else channel), suggested_id

    def _rate(self, file: File) -> int:
        if file not in self._rates:
            try:
                self._rates[file] = soundfile.info(file.open()).samplerate
            except soundfile.SoundFileError:
                raise DamageError(f"{file.path} cannot be decoded") from None
        return self._rates[file]


def _aligned(other: Reference, audio: Reference) -> Reference:
    """A segment applies to both sides of a pair."""
    return other._replace(start=audio.start, end=audio.end, counts_samples=audio.counts_samples)


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def _name_after_audio(utterances: list[Utterance]) -> None:
    """Ids are file stems. Where those clash, they take in folders, then extensions. Segments add their times."""
    paths = {each.audio.file.path for each in utterances}
    if len({each.id for each in utterances}) < len(paths):
        shared = os.path.commonprefix(list(paths)).rfind("/") + 1  # noqa: RUF071
        ids = {path: os.path.splitext(path[shared:])[0] for path in paths}
        if len(set(ids.values())) < len(paths):
            ids = {path: path[shared:] for path in paths}
        for each in utterances:
            each.id = ids[each.audio.file.path]
    if len(paths) < len(utterances) or any(each.audio.start for each in utterances):
        for each in utterances:
            if each.audio.start or each.audio.end:
                end = "end" if each.audio.end is None else f"{round(each.audio.end * 1000):08d}"
                each.id += f"-{round(each.audio.start * 1000):08d}-{end}"
