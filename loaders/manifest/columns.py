"""Which column of a table holds what."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.errors import DamageError
from .entry import BESIDE, Entry, Reference
from .options import ManifestOptions

AUDIO_NAMES = (
    *("path", "file_name", "audio_filepath", "wav", "wav_filename", "noisy_wav", "noisy_file_name", "audio"),
    *("audio_path", "audio_file", "audio_file_name", "wav_path", "file_path", "file"),
)
_TEXT_NAMES = ("text", "transcript", "sentence", "wrd", "transcription", "txt")
_LESSER_TEXT_NAMES = ("words", "normalized_text")
_ID_NAMES = ("id", "utterance_id", "utt_id", "key")
_SPEAKER_NAMES = ("speaker_id", "spk_id", "speaker", "client_id")
_CLEAN_NAMES = ("clean_wav", "clean_audio", "clean_audio_filepath", "clean_filepath")
_MEASURES = ("duration", "wav_filesize")  # they describe the old files
_DATA_ROOT = re.compile(r"(\$data_root|\$?\{data_root\})[/\\]*")


class Row(NamedTuple):
    place: str
    names: tuple[str, ...]
    values: Sequence[Any]


class Dialect(NamedTuple):
    """What a toolkit defines about its tables."""

    audio: str | None = None
    text: str | None = None
    needs_text: bool = True
    consumed: tuple[str, ...] = ()  # columns that only say where the audio lies
    bases: tuple[str, ...] = BESIDE
    has_semicolons: bool = False  # as spreadsheets write where the comma is the decimal mark


def fold(name: str) -> str:
    """`File Name` and `fileName` both mean `file_name`."""
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


class Columns:
    def __init__(self, names: tuple[str, ...], options: ManifestOptions, dialect: Dialect) -> None:
        self._names, self._bases = names, dialect.bases
        self._folded = [fold(name) for name in names]
        self._positions: dict[str, int | None] = {}
        self._taken: set[int | None] = set()
        named = {role: self._named(role, options) for role in ("audio", "clean_audio", "text", "id", "speaker")}
        self.start, self.end = self._named("start", options), self._named("end", options)

        def choose(role: str, *tiers: Sequence[str | None]) -> int | None:
            return named[role] if getattr(options, f"{role}_column") is not None else self._usual(role, tiers)

        audio = choose("audio", [dialect.audio], AUDIO_NAMES)
        if audio is None:
            raise DamageError(self._lacks("audio"))
        self.audio = audio
        self._text = choose("text", [dialect.text], _TEXT_NAMES, _LESSER_TEXT_NAMES)
        if self._text is None and dialect.needs_text and options.text_column is None:
            raise DamageError(self._lacks("text") + ", or text_column=none if there are no transcripts")
        self._id = choose("id", *([name] for name in _ID_NAMES))
        self._speaker = choose("speaker", *([name] for name in _SPEAKER_NAMES))
        self._more_audio = self._further_audio(choose("clean_audio", _CLEAN_NAMES))
        self._taken.update(map(self.position, (*_MEASURES, *dialect.consumed)))
        raw_text = self.position("raw_text")
        self._extras = [
            ("raw_text" if number == raw_text else name, number)
            for number, name in enumerate(names)
            if number not in self._taken
        ]

    def position(self, name: str) -> int | None:
        if name not in self._positions:
            matches = [number for number, folded in enumerate(self._folded) if folded == fold(name)]
            self._positions[name] = self._names.index(name) if name in self._names else next(iter(matches), None)
        return self._positions[name]

    def value(self, row: Row, name: str) -> Any:
        """None where the column is absent or the cell is empty."""
        number = self.position(name)
        return None if number is None or row.values[number] == "" else row.values[number]

    def entry(self, row: Row) -> Entry:
        values = row.values
        utterance_id = None if self._id is None else _label(values[self._id], "id")
        if utterance_id is None and self._id is not None:
            raise DamageError(f"its {self._names[self._id]} is empty")
        return Entry(
            row.place,
            utterance_id,
            self._reference(values, self.audio),
            None if self._text is None else as_text(values[self._text], "text"),
            None if self._speaker is None else _label(values[self._speaker], "speaker"),
            {name: values[number] for name, number in self._extras},
            {name: self._reference(values, number) for name, number in self._more_audio.items()} or None,
        )

    def _reference(self, values: Sequence[Any], number: int) -> Reference:
        value = values[number]
        if isinstance(value, dict):  # SpeechBrain's segments, and the audio column of `datasets`
            value = value.get("file") or value.get("path")
        if not isinstance(value, str) or not (path := value.strip()):
            raise DamageError(f"its {self._names[number]} names no audio file")
        return Reference(path[match.end() :] if (match := _DATA_ROOT.match(path)) else path, self._bases)

    def _named(self, role: str, options: ManifestOptions) -> int | None:
        name = getattr(options, f"{role}_column")
        if name is None:
            return None
        if (number := self.position(name)) is None and name.lower() not in ("", "none"):
            raise DamageError(f"it has no column {name!r} for {role}_column. Choose from: {', '.join(self._names)}")
        self._taken.add(number)
        return number

    def _usual(self, role: str, tiers: Sequence[Sequence[str | None]]) -> int | None:
        for tier in tiers:
            wanted = {fold(name) for name in tier if name}
            found = [n for n, folded in enumerate(self._folded) if folded in wanted and n not in self._taken]
            if len(found) > 1:
                rivals = " and ".join(repr(self._names[number]) for number in found)
                raise DamageError(f"{rivals} could each hold the {role}. Choose with --set {role}_column=NAME")
            if found:
                self._taken.add(found[0])
                return found[0]
        return None

    def _further_audio(self, clean: int | None) -> dict[str, int]:
        found = {} if clean is None else {"clean_audio": clean}
        if self._names[self.audio].endswith("file_name"):
            for number, name in enumerate(self._names):  # in an audiofolder, each `<x>_file_name` is audio
                if number not in self._taken and (match := re.fullmatch(r"([a-z0-9_]+?)(_audio)?_file_name", name)):
                    found[f"{match[1]}_audio"] = number
                    self._taken.add(number)
        return found

    def _lacks(self, role: str) -> str:
        return (
            f"none of its columns ({', '.join(self._names)}) is known to hold the {role}. Add --set {role}_column=NAME"
        )


def as_text(value: Any, role: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        raise DamageError(f"its {role} is {value!r:.40}, but must be a string")
    return str(value)


def _label(value: Any, role: str) -> str | None:
    return (as_text(value, role) or "").strip() or None
