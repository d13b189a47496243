"""One manifest's utterances, each with its audio found and with an id."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import batched
from typing import Any

import soundfile
import xxhash

from ..core.archives import File, Packing
from ..core.audio import is_headerless
from ..core.corpus import Clip, Finding, Utterance, read_lines
from ..core.corpus.columns import as_text
from ..core.corpus.extras import Extras, conform
from ..core.errors import DamageError
from ..core.tables import DiskDict
from .document import Document, Fields
from .listed import ListedUtterance, Reference, seconds
from .locator import Locator
from .members import Members
from .naming import Namer

_BATCH = 64  # with more objects alive, the garbage collector takes a third of the time
_RECENT_RECORDINGS = 1 << 15


class ResolvedSplit:
    def __init__(self, name: str, document: Document, listed: Iterable[ListedUtterance], extras: Extras) -> None:
        self.more_audio: list[str] | None = None  # the first row settles the further audio columns
        self._name, self._omissions, self._extras = name, document.omissions, extras
        self._packing, self._namer = Packing(), Namer()
        self._batches = DiskDict[int, tuple[tuple[Any, ...], ...]]()  # plain tuples pickle several times as fast
        finder = _AudioFinder(document)
        for rows in batched(self._rows(document, listed, finder), _BATCH, strict=False):
            self._batches[len(self._batches)] = rows
            extras.see([row[-1] for row in rows])
        self.folders = list(finder.locator.folders.values())
        self.stamp = (document.digests, finder.versions.hexdigest())

    def extra_fields(self) -> Iterator[list[Fields]]:
        return ([row[-1] for row in rows] for rows in self._batches.values())

    def findings(self) -> Iterator[Finding]:
        yield from (omission._replace(split=self._name) for omission in self._omissions)
        for rows in self._batches.values():
            for utterance_id, stem, clips, text, raw_text, speaker, extras in rows:
                audio, *more = [Clip(self._packing.unpack(file), *cut) for file, *cut in clips]
                its_id, extras = utterance_id or self._namer.name(stem, audio), conform(extras, self._extras.changes)
                yield Utterance(its_id, self._name, audio, text, raw_text, speaker, extras, tuple(more))

    def _rows(self, document: Document, listed: Iterable[ListedUtterance], finder: _AudioFinder) -> Iterator[Any]:
        for row in listed:
            try:
                audio, stem = finder.clip(row.audio, row.audio)
                columns = sorted(row.more_audio)
                self.more_audio = columns if self.more_audio is None else self.more_audio
                if columns != self.more_audio:
                    raise DamageError(f"its further audio is {columns}, but the first row's is {self.more_audio}")
                clips = [audio, *[finder.clip(row.more_audio[column], row.audio)[0] for column in columns]]
                if row.text_file:
                    row.text = finder.text(row.text_file)
                if is_headerless(audio.file):
                    clips = [clip._replace(raw_rate=_raw_rate(row, document)) for clip in clips]
                raw_text = as_text(row.extras.pop("raw_text", row.text), "raw_text")
            except DamageError as error:
                document.report_damage(row.place, error, row.id or _stem(row.audio.path))
                continue
            if not row.id:
                self._namer.see(stem, audio)
            packed = [(self._packing.pack(clip.file), *clip[1:]) for clip in clips]
            yield row.id, stem, packed, row.text, raw_text, row.speaker_id, row.extras


class _AudioFinder:
    def __init__(self, document: Document) -> None:
        self.locator, self.versions = Locator(document.folder, document.options.audio_root), xxhash.xxh3_128()
        self._channel, self._members = document.options.channel, Members()
        self._encoding = document.options.encoding
        self._find_again = lru_cache(_RECENT_RECORDINGS)(self.locator.find)
        self._rate = lru_cache(_RECENT_RECORDINGS)(_rate_of)

    def clip(self, reference: Reference, times: Reference) -> tuple[Clip, str]:
        """With the id that it suggests. The `times` of a segment apply to both sides of a pair."""
        start, end, part = times.start, times.end, reference.part
        if isinstance(part, File):
            file, stem = part, _stem(reference.path)
        else:
            loose = (self._find_again if start or part else self.locator.find)(reference.path, reference.bases)
            file, stem = (loose, _stem(loose.stored_as)) if part is None else self._members.find(loose, part)
        self._note(file)
        if times.counts_samples and (start or end):
            rate = self._rate(file)
            start, end = start / rate, end and end / rate
        channel = self._channel if reference.channel is None else reference.channel
        return Clip(file, start, end, channel, may_be_cut=times.may_be_cut), stem

    def text(self, reference: Reference) -> str:
        """A manifest may come from anybody, so it cannot have just any file of ours copied into a dataset."""
        if not reference.path.lower().endswith((".txt", ".lab")):
            raise DamageError(f"its text is in {reference.path:.300}, and only .txt and .lab files are read")
        self._note(file := self.locator.find(reference.path, reference.bases, "text"))
        return " ".join(line for _, line in read_lines(file, self._encoding))

    def _note(self, file: File) -> None:
        self.versions.update(f"{file.path}|{file.stamp}|".encode(errors="surrogateescape"))


def _raw_rate(row: ListedUtterance, document: Document) -> int | None:
    stated = row.extras.get("sampling_rate") or row.extras.get("sample_rate")
    return int(seconds(stated, "sampling rate")) if stated else document.options.raw_rate


def _rate_of(file: File) -> int:
    try:
        with soundfile.SoundFile(file.open()) as sound:
            return sound.samplerate
    except soundfile.SoundFileError:
        raise DamageError(f"{file.path} cannot be decoded") from None


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
