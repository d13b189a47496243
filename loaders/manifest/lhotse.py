"""Lhotse's cuts, or its recordings and supervisions. Each supervision is an utterance."""

import re
from collections.abc import Iterator
from itertools import chain, compress, count
from typing import Any

from ..core.corpus import UNMENTIONED, Omission
from ..core.errors import DamageError
from ..core.tables.overflow import OverflowDict
from ..core.tables.squeezed import SqueezedList
from .columns import as_text
from .document import Document
from .entry import BATCH, BESIDE_OR_HERE, Entry, Reference, refuse_command, seconds, span
from .records import Record, read_records

type Fields = dict[str, Any]

_POINTER = re.compile(r"(.+)\?o=(\d+)&e=(\d+)(?:&.*)?")
_LABELS: tuple[str, ...] = ("language", "gender")  # always columns, so that all splits agree
_MALFORMED = (DamageError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def is_lhotse(record: Fields) -> bool:
    is_supervision = {"recording_id", "start", "duration"} <= record.keys() and record.keys() <= {
        *("id", "recording_id", "start", "duration", "channel", "text", "language", "speaker", "gender"),
        *("custom", "alignment"),
    }
    return is_supervision or {"sources", "num_samples"} <= record.keys() or str(record.get("type")).endswith("Cut")


def read_lhotse(document: Document, first: Fields) -> Iterator[Entry | Omission]:
    if "type" in first:
        return _read_cuts(document)
    if "sources" in first:
        return _read_pair(document, _partner(document, "recordings", "supervisions"))
    if not (recordings := _partner(document, "supervisions", "recordings")):
        raise document.error(
            "holds Lhotse supervisions, but their recordings are not beside it. "
            "Give the two files one name, but for `recordings` and `supervisions`, or import the cuts."
        )
    return _read_pair(recordings, document)


def _partner(document: Document, kind: str, other: str) -> Document | None:
    name = other.join(document.name.rsplit(kind, 1)).removesuffix(".gz")
    return (document.sibling(name) or document.sibling(f"{name}.gz")) if kind in document.name else None


def _read_pair(recordings: Document, supervisions: Document | None) -> Iterator[Entry | Omission]:
    stored = SqueezedList[Record](32)  # small batches, since supervisions can come in any order
    ids, is_unused = OverflowDict(), bytearray()
    for item in read_records(recordings):
        if isinstance(item, Omission):
            yield item
        elif ids.add(key := str(item[1].get("id"))):
            stored.append(item)
            is_unused.append(True)
        else:
            yield recordings.damage(item[0], f"the id {key} is listed more than once", key)
    for item in read_records(supervisions) if supervisions else ():
        if isinstance(item, Omission):
            yield item
            continue
        assert supervisions
        place, supervision = item
        if found := ids.find(key := str(supervision.get("recording_id"))):
            is_unused[position := found[0] - 1] = False
            yield _entry(supervisions, place, supervision, {"recording": stored[position][1]})
        else:
            yield supervisions.damage(place, f"its recording {key} is not in {recordings.name}", _id(supervision))
    for position in compress(count(), is_unused):
        place, recording = stored[position]
        key = str(recording.get("id"))
        whole = {"id": key, "start": 0, "duration": recording.get("duration"), "channel": None}
        yield (
            Omission(key, None, UNMENTIONED)
            if supervisions
            else _entry(recordings, place, whole, {"recording": recording})
        )


def _read_cuts(document: Document) -> Iterator[Entry | Omission]:
    seen, is_supervised = OverflowDict(), False
    bare = SqueezedList[Record](BATCH)
    for item in read_records(document):
        if isinstance(item, Omission):
            yield item
            continue
        place, cut = item
        if "recording" not in cut:
            cause = f"it is a {cut.get('type')} with no recording of its own. Write its audio with CutSet.save_audios"
            yield document.damage(place, cause, _id(cut))
        elif not isinstance(supervisions := cut.get("supervisions"), list) or not supervisions:
            bare.append(item)
        else:
            for supervision in supervisions:
                entry = _entry(document, place, supervision, cut)
                if isinstance(entry, Entry):  # overlapping cuts and windows repeat a supervision
                    is_supervised = True
                    is_new = seen.add(f"{entry.id} {hash((entry.audio.path, round(entry.audio.start, 2)))}")
                    if not is_new and (len(supervisions) > 1 or _id(cut) != entry.id):
                        continue
                yield entry
    for place, cut in chain.from_iterable(bare.batches()):
        whole = {"id": cut.get("id"), "start": 0, "duration": cut.get("duration"), "channel": cut.get("channel")}
        yield Omission(_id(cut), None, UNMENTIONED) if is_supervised else _entry(document, place, whole, cut)


def _entry(document: Document, place: str, supervision: Fields, cut: Fields) -> Entry | Omission:
    try:
        offset = float(supervision["start"])
        start = seconds(round(cut.get("start", 0) + offset, 8), "start")
        length = seconds(supervision["duration"], "duration")
        channel = document.options.channel
        audio = _reference(cut["recording"], start, length, supervision.get("channel", 0), channel)
        extras = {key: supervision.get(key) for key in _LABELS}
        if "alignment" in supervision:
            extras["alignment"] = supervision["alignment"]
        more_audio = {}
        for key, value in ((cut.get("custom") or {}) | (supervision.get("custom") or {})).items():
            if isinstance(value, dict) and "sources" in value:
                name = re.sub(r"\W", "_", key.lower(), flags=re.ASCII).removesuffix("_recording").removesuffix("_audio")
                more_audio[f"{name}_audio"] = _reference(value, start, length, None, channel)
            else:
                extras[key] = value
        text, speaker = as_text(supervision.get("text"), "text"), as_text(supervision.get("speaker"), "speaker")
        return Entry(place, str(supervision["id"]), audio, text, speaker, extras, more_audio)
    except _MALFORMED as error:
        cause = error if isinstance(error, DamageError) else f"it is not as Lhotse writes it ({error!r})"
        return document.damage(place, cause, _id(supervision))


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
    start, end = span(first / rate, last / rate)
    return Reference(path, BESIDE_OR_HERE, start, None if last == recording["num_samples"] else end, channel, part=part)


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
