"""Recordings, each beside a file of subtitles. A cue is an utterance."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..core.archives import File
from ..core.audio import Segment, codec_of_name
from ..core.corpus import (
    NO_AUDIO,
    NO_WORDS,
    UNMENTIONED,
    Clip,
    Corpus,
    Finding,
    Inventory,
    Omission,
    Role,
    Seconds,
    Utterance,
    damage,
    unpacked,
)
from ..core.corpus.imported import ImportOptions, TextEncoding, split_of_folder
from ..core.digest import digest
from ..core.errors import DamageError, DataError
from ..core.format import origins_around
from .cues import Cue, joined
from .files import READERS, are_captions, holds_subtitles, read_cues

_VIDEO = {"3gp", "avi", "flv", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "ogv", "ts", "webm", "wmv"}
_MORE_AUDIO = {"ac3", "amr", "mp2", "wma"}
_QUALIFIER = re.compile(r"\.([a-z]{2,3}([-_][\w-]+)?|flac|mp[34]|m4a|opus|webm)$", re.IGNORECASE)  # as in talk.en.vtt


@dataclass(frozen=True)
class SubtitleOptions(ImportOptions):
    join: Seconds | None = None
    subtitles: str | None = None  # how the names of those to read end, such as `srt` or `en.vtt`
    encoding: TextEncoding = "utf-8"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"join": self.join or None}


class Subtitles(Corpus[SubtitleOptions]):
    name = "subtitles"
    options_type = SubtitleOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        origins = origins_around([self.folder] if self.folder else [])
        self.about, self._notes = self.options.attribute(origins, covers_all=False)

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"recording_id": pa.string(), "start": pa.float64(), "end": pa.float64()}

    def role(self, path: str) -> Role | None:
        """An archive counts as the folder that it would unpack to, so that an unpacked copy adds nothing."""
        name = unicodedata.normalize("NFC", unpacked(path))
        stem, _, extension = name.lower().rpartition(".")
        if extension in READERS:
            is_wanted = name.lower().endswith(f".{(self.options.subtitles or extension).lower().lstrip('.')}")
            return Role("text", name) if is_wanted else None
        if stem and (extension in _VIDEO or extension in _MORE_AUDIO or codec_of_name(name)):
            return Role("audio", name.rpartition(".")[0], rank=extension in _VIDEO)
        return None

    def segments(self, inventory: Inventory) -> dict[str, list[Segment]]:
        """Subtitles lie among their recordings, so a compressed tar must be listed before anything is cut."""
        return {}

    def stamp(self) -> str:
        return digest(super().stamp(), self.options, self.about)

    def sought(self) -> str:
        return "expected recordings, each beside an SRT, WebVTT, STM or Whisper JSON file of the same stem."

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        yield from self._notes
        candidates = defaultdict(list)
        for name, file in inventory.texts.items():
            if holds_subtitles(file, self.options.encoding):
                stem = name.rpartition(".")[0]
                candidates[stem if stem in inventory.audio else _QUALIFIER.sub("", stem)].append(name)
        recordings = Counter(name.rpartition("/")[2] for name in inventory.audio)
        for name in sorted({*inventory.audio, *candidates}):
            folder, _, stem = name.rpartition("/")
            split = self.options.split or split_of_folder(folder)
            recording_id = stem if recordings[stem] < 2 else name.partition("/")[2]
            audio, texts = inventory.audio.get(name), [inventory.texts[each] for each in candidates[name]]
            if not audio or not texts:
                yield Omission(recording_id, split, UNMENTIONED if audio else NO_AUDIO, (audio or texts[0]).path)
            elif self.wants(split):
                yield from self._utterances(recording_id, split, audio, _only(audio, texts))

    def _utterances(self, recording_id: str, split: str, audio: File, text: File) -> Iterator[Finding]:
        try:
            cues = read_cues(text, self.options.encoding)
        except DamageError as error:
            yield damage(text.path, error, recording_id, split)
            return
        if not cues:
            yield Omission(recording_id, split, NO_WORDS, text.path)
        has_sides, spoken = len({cue.channel for cue in cues}) > 1, []
        follows_video = are_captions(text)  # recognisers and scorers count from the first sample

        def id_of(cue: Cue) -> str:
            side = f"-{cue.channel}" * has_sides
            return f"{recording_id}{side}-{round(cue.start * 1000):08d}-{round(cue.end * 1000):08d}"

        for cue in cues:
            if cue.end < cue.start:
                yield damage(text.path, f"the cue at {cue.start:g} s ends before it starts", id_of(cue), split)
            elif not cue.text or cue.end == cue.start:
                yield Omission(id_of(cue), split, "no length" if cue.text else NO_WORDS)
            if cue.text != "":  # nothing is joined across speech that is left out
                spoken.append(cue if cue.end > cue.start else cue._replace(text=None))
        for cue in joined(spoken, self.options.join or 0):
            if cue.text:
                stretch = cue.start, cue.end, cue.channel
                clip = Clip(audio, *stretch, may_be_cut=cue.channel is not None, follows_video=follows_video)
                extras = {"recording_id": recording_id, "start": cue.start, "end": cue.end}
                yield Utterance(id_of(cue), split, clip, cue.text, cue.raw_text, cue.speaker, extras)


def _only(audio: File, texts: list[File]) -> File:
    if len(texts) > 1:
        endings = [text.name[len(audio.name.rpartition(".")[0]) + 1 :] for text in texts]
        raise DataError(
            f"{audio.path}: has several files of subtitles ({', '.join(endings)}). "
            f"Choose, as in --set subtitles={endings[0]}."
        )
    return texts[0]
