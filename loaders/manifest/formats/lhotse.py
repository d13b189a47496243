"""Lhotse's cuts, or its recordings and supervisions. Each supervision is an utterance."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ...core.corpus import UNMENTIONED, Omission
from ...core.corpus.columns import as_text
from ...core.errors import DamageError
from ...core.tables import DiskDict
from ..document import Document, Fields, Record
from ..listed import BESIDE_OR_HERE, ListedUtterance, Reference, refuse_command, seconds
from .json_text import read_records

_POINTER = re.compile(r"(.+)\?o=(\d+)&e=(\d+)(?:&.*)?")
_LABELS: tuple[str, ...] = ("language", "gender")  # always columns, so that all splits agree
_MALFORMED = (DamageError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def is_lhotse(record: Fields) -> bool:
    is_supervision = {"recording_id", "start", "duration"} <= record.keys() and record.keys() <= {
        *("id", "recording_id", "start", "duration", "channel", "text", "language", "speaker", "gender"),
        *("custom", "alignment"),
    }
    return is_supervision or {"sources", "num_samples"} <= record.keys() or str(record.get("type")).endswith("Cut")


def read_lhotse(document: Document, first: Fields, records: Iterable[Record]) -> Iterator[ListedUtterance]:
    if "type" in first:
        return _read_cuts(document, records)
    if "sources" in first:
        if supervisions := _partner(document, "recordings", "supervisions"):
            return _read_pair(document, records, supervisions, read_records(supervisions))
        return _whole(document, ((place, each | {"recording": each}) for place, each in records))
    if not (recordings := _partner(document, "supervisions", "recordings")):
        raise document.error(
            "holds Lhotse supervisions, but their recordings are not beside it. "
            "Give the two files one name, but for `recordings` and `supervisions`, or import the cuts."
        )
    return _read_pair(recordings, read_records(recordings), document, records)


def _partner(document: Document, kind: str, other: str) -> Document | None:
    name = other.join(document.name.rsplit(kind, 1)).removesuffix(".gz")
    return (document.sibling(name) or document.sibling(f"{name}.gz")) if kind in document.name else None


def _read_pair(
    recordings: Document, recorded: Iterable[Record], supervisions: Document, supervised: Iterable[Record]
) -> Iterator[ListedUtterance]:
    by_id = DiskDict[str, Fields]()
    for place, fields in recorded:
        if not by_id.add(key := str(fields.get("id")), fields):
            recordings.report_damage(place, f"the id {key} is listed more than once", key)
    for place, supervision in supervised:
        if not (recording := by_id.claim(key := str(supervision.get("recording_id")))):
            supervisions.report_damage(place, f"its recording {key} is not in {recordings.name}", _id(supervision))
        elif row := _utterance(supervisions, place, supervision, {"recording": recording}):
            yield row
    recordings.omissions.extend(Omission(key, None, UNMENTIONED) for key in by_id.unclaimed())


def _read_cuts(document: Document, cuts: Iterable[Record]) -> Iterator[ListedUtterance]:
    seen, bare = DiskDict[str, None](), DiskDict[int, Record]()
    for place, cut in cuts:
        if "recording" not in cut:
            cause = f"it is a {cut.get('type')} with no recording of its own. Write its audio with CutSet.save_audios"
            document.report_damage(place, cause, _id(cut))
        elif not isinstance(supervisions := cut.get("supervisions"), list) or not supervisions:
            bare[len(bare)] = place, cut
        else:
            for row in filter(None, (_utterance(document, place, each, cut) for each in supervisions)):
                # Overlapping cuts and windows repeat a supervision. A cut that is itself repeated is damage.
                is_new = seen.add(f"{row.id} {hash((row.audio.path, round(row.audio.start, 2)))}", None)
                if is_new or (len(supervisions) == 1 and _id(cut) == row.id):
                    yield row
    if seen:
        document.omissions.extend(Omission(_id(cut), None, UNMENTIONED) for _, cut in bare.values())
    else:
        yield from _whole(document, bare.values())


def _whole(document: Document, cuts: Iterable[Record]) -> Iterator[ListedUtterance]:
    """Where nothing is supervised, each cut is an utterance without text."""
    for place, cut in cuts:
        supervision = {"id": cut.get("id"), "start": 0, "duration": cut.get("duration"), "channel": cut.get("channel")}
        if row := _utterance(document, place, supervision, cut):
            yield row


def _utterance(document: Document, place: str, supervision: Fields, cut: Fields) -> ListedUtterance | None:
    try:
        offset = float(supervision["start"])
        start = seconds(round(cut.get("start", 0) + offset, 8), "start")
        length = seconds(supervision["duration"], "duration")
        channel = document.options.channel
        audio = _reference(cut["recording"], start, length, supervision.get("channel", 0), channel)
        extras = {key: supervision.get(key) for key in _LABELS}
        if "alignment" in supervision:
            extras["alignment"] = supervision["alignment"]
        more_audio, custom = {}, (cut.get("custom") or {}) | (supervision.get("custom") or {})
        for key, value in custom.items():
            if isinstance(value, dict) and "sources" in value and not custom.get(f"{key}_unaligned"):
                name = re.sub(r"\W", "_", key.lower(), flags=re.ASCII).removesuffix("_recording").removesuffix("_audio")
                more_audio[f"{name}_audio"] = _reference(
                    value, start, length, custom.get(f"{key}_channel_selector"), channel
                )
            else:
                extras[key] = value
        text, speaker = as_text(supervision.get("text"), "text"), as_text(supervision.get("speaker"), "speaker")
        return ListedUtterance(place, str(supervision["id"]), audio, text, speaker, extras, more_audio)
    except _MALFORMED as error:
        cause = error if isinstance(error, DamageError) else f"it is not as Lhotse writes it ({error!r})"
        document.report_damage(place, cause, _id(supervision))
        return None


def _reference(recording: Fields, start: float, length: float, channels: Any, chosen: int | None) -> Reference:
    if changes := {transform["name"] for transform in recording.get("transforms") or ()} - {"Resample"}:
        raise DamageError(f"Lhotse alters its audio on loading ({min(changes)}). Write it with CutSet.save_audios")
    source, channel = _source(recording["sources"], [channels] if isinstance(channels, int) else channels, chosen)
    path, part = source["source"].strip(), None
    if source["type"] == "command":
        raise refuse_command("a source of type `file`")
    if source["type"] == "shar_ptr" and (match := _POINTER.fullmatch(path)):
        path, part = match[1], range(int(match[2]), int(match[3]))
    elif source["type"] not in ("file", "url"):
        raise DamageError(f"its source is of type {source['type']}. Write its audio with CutSet.save_audios")
    rate = recording["sampling_rate"]
    first, last = round(start * rate), round(start * rate) + round(length * rate)
    audio = Reference(path, BESIDE_OR_HERE, part=part).cut(first / rate, last / rate, channel=channel)
    return replace(audio, end=None) if last == recording["num_samples"] else audio


def _source(sources: list[Fields], channels: list[int] | None, chosen: int | None) -> tuple[Fields, int | None]:
    """The file that holds these channels (None: all), and which of its own channels to take (None: the mix)."""
    channels = channels or [channel for source in sources for channel in source["channels"]]
    if len(channels) > 1 and chosen is not None:
        channels = [chosen]
    for source in sources:
        if sorted(channels) == sorted(source["channels"]):
            return source, 0 if len(channels) == 1 else None
        if len(channels) == 1 and channels[0] in source["channels"]:
            return source, source["channels"].index(channels[0])
    raise DamageError(f"no one file holds just its channels {channels}. Pick one with --set channel=N")


def _id(fields: Any) -> str | None:
    return str(fields["id"]) if isinstance(fields, dict) and "id" in fields else None
