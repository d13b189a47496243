"""Which column of a table holds what."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ...core.archives import File
from ...core.corpus import TEXT_NAMES, columns_called, fold
from ...core.corpus.columns import SPEAKER_NAMES, as_text
from ...core.errors import DamageError
from ..document import Fields
from ..listed import BESIDE, ListedUtterance, Reference
from ..options import ManifestOptions
from .times import TimeColumns

AUDIO_NAMES = (
    *("path", "file_name", "audio_filepath", "wav", "wav_filename", "noisy_wav", "noisy_file_name", "audio"),
    *("audio_path", "audio_file", "audio_file_name", "wav_path", "file_path", "file"),
)
# For each role, the likeliest names first. Two columns whose names are equally likely are refused.
_USUAL: dict[str, list[Sequence[str]]] = {
    "audio": [AUDIO_NAMES],
    "text": [TEXT_NAMES, ("words", "normalized_text")],
    "id": [["id"], ["utterance_id"], ["utt_id"], ["key"]],
    "speaker": [[name] for name in SPEAKER_NAMES],
    "clean_audio": [("clean_wav", "clean_audio", "clean_audio_filepath", "clean_filepath")],
    "start": [],
    "end": [],
}
_MEASURES = ("duration", "wav_filesize")  # they describe the old files
_VARIABLE = re.compile(r"(?:\$(\w+)[/\\]|\$?\{(\w+)\})[/\\]*")  # a folder, as SpeechBrain and shells write it
_SEGMENT_KEYS = {"file", "files", "path", "start", "stop", "bytes", "sampling_rate", "sample_rate"}


class Dialect(NamedTuple):
    """What a toolkit defines about its tables."""

    names: Mapping[str, str] = {}  # by role
    needs_text: bool = True
    consumed: tuple[str, ...] = ()  # columns that only say where the audio lies
    bases: tuple[str, ...] = BESIDE
    cut: Callable[[Reference, Fields, Any], Reference | None] = lambda *_: None  # by the row's `Columns`


class Columns:
    def __init__(self, names: Sequence[str], options: ManifestOptions, dialect: Dialect, variables: set[str]) -> None:
        """It adds to `variables` those that its paths start with."""
        self._names, self._bases, self._variables = names, dialect.bases, variables
        self._folded = {fold(name): name for name in reversed(names)}
        self._spelt: Callable[[str], Any] = cache(lambda name: self._folded.get(fold(name), name))
        self.has_consumed = bool(columns_called(dialect.consumed, names))
        stated = {role: name for role in _USUAL if (name := getattr(options, f"{role}_column")) is not None}
        self.roles: dict[str, Any] = {role: self._stated(role, name) for role, name in stated.items()}
        for role, tiers in _USUAL.items():
            if role not in stated:
                self.roles[role] = self._usual(
                    role, [[dialect.names[role]], *tiers] if role in dialect.names else tiers
                )
        if not self.roles["audio"]:
            raise DamageError(self._lacks("audio"))
        if not self.roles["text"] and dialect.needs_text and "text" not in stated:
            raise DamageError(self._lacks("text") + ", or text_column=none if there are no transcripts")
        self._more_audio = {"clean_audio": clean} if (clean := self.roles["clean_audio"]) else {}
        if self.roles["audio"].endswith("file_name"):  # in an audiofolder, each `<x>_file_name` is audio
            matches = (re.fullmatch(r"([a-z0-9_]+?)(_audio)?_file_name", name) for name in self._free())
            self._more_audio |= {f"{match[1]}_audio": match[0] for match in matches if match}
        taken = {*self._more_audio.values(), *columns_called((*_MEASURES, *dialect.consumed), names)}
        times: dict[str, Any] = {role: self.roles[role] for role in ("start", "end") if role in stated}
        self.states_times, free = bool(times), [name for name in self._free() if name not in dialect.consumed]
        self.times = None if times == {"start": None} else TimeColumns.among(free, times)
        raw_text = self._folded.get(fold("raw_text"))
        self._extras = {"raw_text" if name == raw_text else name: name for name in self._free() if name not in taken}

    def value(self, fields: Fields, name: str) -> Any:
        """None where the column is absent or the cell is empty."""
        value = fields.get(self._spelt(name))
        return None if value == "" else value

    def utterance(self, place: str, fields: Fields) -> ListedUtterance:
        roles = self.roles
        if (utterance_id := _label(fields.get(roles["id"]), "id")) is None and roles["id"]:
            raise DamageError(f"its {roles['id']} is empty")
        audio = self._reference(fields, roles["audio"])
        more_audio = {}
        for column, name in self._more_audio.items():
            side = more_audio[column] = self._reference(fields, name)
            if side.counts_samples and (side.start, side.end) != (audio.start, audio.end):
                raise DamageError("its two sides have different starts or stops. Cut them into files of their own")
        return ListedUtterance(
            place,
            utterance_id,
            audio,
            as_text(fields.get(roles["text"]), "text"),
            _label(fields.get(roles["speaker"]), "speaker"),
            {column: fields[name] for column, name in self._extras.items()},
            more_audio,
        )

    def _reference(self, fields: Fields, name: str) -> Reference:
        """An object is one of SpeechBrain's segments, or a value of an audio column of `datasets`."""
        if not isinstance(value := fields[name], dict):
            return self._path(value, name)
        if isinstance(value.get("bytes"), File):
            return Reference(value["path"], part=value["bytes"])
        if unknown := [key for key, each in value.items() if each is not None and key not in _SEGMENT_KEYS]:
            raise DamageError(f"its {name} has the key {unknown[0]!r}, and only a file, a start and a stop are read")
        audio = self._path(value.get("file") or value.get("files") or value.get("path"), name)
        is_whole = value.get("start") is value.get("stop") is None
        return audio if is_whole else audio.cut_samples(value.get("start", 0), value.get("stop"))

    def _path(self, value: Any, name: str) -> Reference:
        if isinstance(value, list):
            if len(value) > 1:
                raise DamageError(f"its {name} names several files. Name one, or join their channels in one")
            value = as_text(value or None, name)
        if not isinstance(value, str) or not (path := value.strip()):
            raise DamageError(f"its {name} names no audio file")
        if match := _VARIABLE.match(path):
            self._variables.add(match[1] or match[2])
        return Reference.parse(path[match.end() :] if match else path, self._bases)

    def _stated(self, role: str, name: str) -> str | None:
        if not (found := columns_called([name], self._names)) and name.lower() not in ("", "none"):
            raise DamageError(f"it has no column {name!r} for {role}_column. Choose from: {', '.join(self._names)}")
        return next(iter(found), None)

    def _usual(self, role: str, tiers: list[Sequence[str]]) -> str | None:
        found = next(filter(None, (columns_called(tier, self._free()) for tier in tiers)), [])
        if len(found) > 1:
            rivals = " and ".join(map(repr, found))
            raise DamageError(f"{rivals} could each hold the {role}. Choose with --set {role}_column=NAME")
        return next(iter(found), None)

    def _free(self) -> list[str]:
        return [name for name in self._names if name not in self.roles.values()]

    def _lacks(self, role: str) -> str:
        names = ", ".join(self._names)
        return f"none of its columns ({names}) is known to hold the {role}. Add --set {role}_column=NAME"


def _label(value: Any, role: str) -> str | None:
    return None if value is None else (as_text(value, role) or "").strip() or None
