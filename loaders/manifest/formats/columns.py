"""Which column of a table holds what."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...core.corpus import TEXT_NAMES, columns_called, fold
from ...core.errors import DamageError
from ..document import Fields
from ..listed import BESIDE, ListedUtterance, Reference, as_text
from ..options import ManifestOptions

AUDIO_NAMES = (
    *("path", "file_name", "audio_filepath", "wav", "wav_filename", "noisy_wav", "noisy_file_name", "audio"),
    *("audio_path", "audio_file", "audio_file_name", "wav_path", "file_path", "file"),
)
# For each role, the likeliest names first. Two columns whose names are equally likely are refused.
_USUAL: dict[str, list[Sequence[str]]] = {
    "audio": [AUDIO_NAMES],
    "text": [TEXT_NAMES, ("words", "normalized_text")],
    "id": [["id"], ["utterance_id"], ["utt_id"], ["key"]],
    "speaker": [["speaker_id"], ["spk_id"], ["speaker"], ["client_id"]],
    "clean_audio": [("clean_wav", "clean_audio", "clean_audio_filepath", "clean_filepath")],
    "start": [],
    "end": [],
}
_MEASURES = ("duration", "wav_filesize")  # they describe the old files
_DATA_ROOT = re.compile(r"(\$data_root|\$?\{data_root\})[/\\]*")


class Dialect(NamedTuple):
    """What a toolkit defines about its tables."""

    names: Mapping[str, str] = {}  # by role
    needs_text: bool = True
    consumed: tuple[str, ...] = ()  # columns that only say where the audio lies
    bases: tuple[str, ...] = BESIDE


class Columns:
    def __init__(self, names: Sequence[str], options: ManifestOptions, dialect: Dialect) -> None:
        self._names, self._bases = names, dialect.bases
        self._folded = {fold(name): name for name in reversed(names)}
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
        raw_text = self._folded.get(fold("raw_text"))
        self._extras = {"raw_text" if name == raw_text else name: name for name in self._free() if name not in taken}

    def value(self, fields: Fields, name: str) -> Any:
        """None where the column is absent or the cell is empty."""
        value = fields.get(self._folded.get(fold(name), name))
        return None if value == "" else value

    def utterance(self, place: str, fields: Fields) -> ListedUtterance:
        roles = self.roles
        if (utterance_id := _label(fields.get(roles["id"]), "id")) is None and roles["id"]:
            raise DamageError(f"its {roles['id']} is empty")
        return ListedUtterance(
            place,
            utterance_id,
            self._reference(fields, roles["audio"]),
            as_text(fields.get(roles["text"]), "text"),
            _label(fields.get(roles["speaker"]), "speaker"),
            {column: fields[name] for column, name in self._extras.items()},
            {column: self._reference(fields, name) for column, name in self._more_audio.items()},
        )

    def _reference(self, fields: Fields, name: str) -> Reference:
        if isinstance(value := fields[name], dict):  # SpeechBrain's segments, and the audio column of `datasets`
            value = value.get("file") or value.get("path")
        if not isinstance(value, str) or not (path := value.strip()):
            raise DamageError(f"its {name} names no audio file")
        return Reference(path[match.end() :] if (match := _DATA_ROOT.match(path)) else path, self._bases)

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
    return (as_text(value, role) or "").strip() or None
