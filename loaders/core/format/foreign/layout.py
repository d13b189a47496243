"""Which members of a sample hold its audio, and which of its fields make its row."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from ...audio import codec_of_name
from ...corpus.columns import Fields, as_text, value_at
from ...corpus.extras import Change, conform
from ...errors import DamageError, DataError
from ..sample import Sample
from .samples import Member, Read, tar_samples

_TEXT_MEMBERS = ("txt", "text", "transcript", "lab", "cls")
_MEASURED = ("duration", "num_channels")


@dataclass(frozen=True)
class Layout:
    """The audio's are fields of a sample, or None for the usual ones. The others are paths into `fields_of` it."""

    audio: str | None = None
    clean_audio: str | None = None
    text: str | None = None
    speaker: str | None = None
    id: str | None = None
    ids_have_tar: bool = False  # where tars have ids in common
    changes: list[Change] = field(default_factory=list)

    def parse(self, data: bytes | memoryview, tar: str) -> Sample:
        """The bytes of one sample, whose checksum has passed. The row lacks what is measured from the audio."""
        view = memoryview(data)

        def read(start: int, size: int) -> memoryview:
            return view[start : start + size]

        sample = next(tar_samples(read, len(view)))
        members = sample.by_field()
        audio = [members[name] for name in audio_fields(members, self.audio, self.clean_audio)]
        row, extras = self.row(tar, sample.key, fields_of(members, read))
        return Sample([read(each.offset, each.size) for each in audio], row | conform(extras, self.changes))

    def row(self, tar: str, key: str, fields: Fields) -> tuple[dict[str, Any], Fields]:
        """The common columns, and the fields that are left."""
        raw_text, own_id = (path and _required(fields, path) for path in (self.text, self.id))
        if self.id and not own_id:
            raise DamageError(f"its {self.id} is empty")
        try:
            speaker = as_text(value_at(fields, self.speaker), "speaker") if self.speaker else None
        except KeyError:
            speaker = None
        row = {
            "id": f"{tar.rpartition('.tar')[0] or tar}/" * self.ids_have_tar + (own_id or key),
            "text": raw_text and raw_text.strip(),
            "raw_text": as_text(fields.get("raw_text", raw_text), "raw_text"),
            "speaker_id": speaker,
        }
        taken = (self.text, self.speaker, self.id, "raw_text", *_MEASURED)
        return row, {name: value for name, value in fields.items() if name not in taken}


def audio_fields(fields: Collection[str], audio: str | None, clean_audio: str | None) -> list[str]:
    """One for each audio column, or none at all. Unless they are named: the only audio, and any `clean.flac`."""
    found = [name for name in fields if codec_of_name(name) or name in (audio, clean_audio)]
    if not found or (len(found) == 1 and not audio and not clean_audio):
        return found
    clean = [name for name in found if name != audio and name.startswith("clean.") and clean_audio != "none"]
    clean = [clean_audio] if clean_audio and clean_audio != "none" else clean
    main = [audio] if audio else [name for name in found if name not in clean and not name.startswith("clean.")]
    if len(main) != 1 or len(clean) > 1 or not {*main, *clean} <= set(found):
        kind = DamageError if audio else DataError  # a choice is needed, so reading on would be of no use
        raise kind(f"its audio is {' and '.join(found):.200}. Choose with --set audio_column=FIELD")
    return main + clean


def fields_of(members: Mapping[str, Member], read: Read) -> Fields:
    """The keys of its JSON, and its members of text by their fields."""
    objects: Fields = {}
    texts = {}
    for name, member in members.items():
        try:
            if (extension := name.rpartition(".")[2]) == "json":
                value = _decode(read(member.offset, member.size))
                objects |= value if isinstance(value, dict) else {name: value}
            elif extension in _TEXT_MEMBERS:
                texts[name] = str(read(member.offset, member.size), "utf-8-sig").rstrip("\r\n")
        except ValueError, TypeError:
            raise DamageError(f"its {name} is not {'valid JSON' if extension == 'json' else 'UTF-8 text'}") from None
    return objects | texts


def _decode(data: bytes | memoryview) -> Any:
    try:
        return orjson.loads(data)
    except ValueError:  # Python writes NaN for a missing number, which becomes null this way
        return orjson.loads(orjson.dumps(json.loads(bytes(data))))


def _required(fields: Fields, path: str) -> str | None:
    try:
        return as_text(value_at(fields, path), path)
    except KeyError:
        raise DamageError(
            f"it has no {path}. A sample's members must be adjacent, as `tar --sort=name` puts them"
        ) from None
    except DamageError as error:
        raise DamageError(f"{error}. Choose another, as in --set text_column=json.{path}.0") from None
