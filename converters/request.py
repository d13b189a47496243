"""What a conversion is asked to write, checked before anything is read."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ..loaders.core.audio import KEEP, Encoding
from ..loaders.core.corpus import Source, split_name
from ..loaders.core.errors import UsageError
from ..loaders.core.format import Index
from ..loaders.core.sizes import parse_size
from .formats import FORMATS, LOSSY, SHARDS

AUDIO_SETTINGS = ("audio", "bitrate", "bits", "channels", "normalize")


@dataclass(frozen=True)
class Request:
    formats: frozenset[str]
    shard_size: int
    seed: int
    merges: dict[str, list[str]]
    where: str | None
    holdouts: dict[str, str]  # each with its size, such as 2% or 10h
    by: str
    in_place: bool
    skip_damaged: bool
    overwrite: bool
    append: bool
    encoding: Encoding = field(default=Encoding(None, "flac"))  # `convert` sets it once the source is open

    @classmethod
    def parse(cls, given: Mapping[str, Any], **flags: Any) -> Self:
        """`given` has those of `convert`'s keywords that are not None."""
        formats, seed = frozenset(listed(given.get("to"))) or frozenset([SHARDS]), given.get("seed", 0)
        merges, holdouts = _merges(given.get("merge", ())), _holdouts(given.get("holdout", ()))
        if unknown := sorted(formats - {SHARDS, *FORMATS}):
            raise UsageError(f"There is no format {unknown[0]!r}. Choose from: {SHARDS}, {', '.join(FORMATS)}.")
        if not isinstance(seed, int) or not 0 <= seed < 1 << 63:
            raise UsageError(f"seed={seed} is not valid: expected a whole number, 0 or more.")
        if (merges or flags["in_place"]) and formats == {SHARDS}:
            raise UsageError("--merge and --in-place apply to manifests. Add a format, such as --to nemo.")
        if "by" in given and not holdouts:
            raise UsageError("--by says what a holdout keeps together. Add one, such as --holdout dev=2%.")
        if flags["append"] and flags["overwrite"]:
            raise UsageError("--append keeps what is there, and --overwrite replaces it. Give one of them.")
        shard_size = parse_size("shard_size", given.get("shard_size", "500MB"))
        return cls(formats, shard_size, seed, merges, given.get("where"), holdouts, given.get("by", "id"), **flags)

    def settings(self, source: Source[Any]) -> dict[str, Any]:
        """What all splits of one output folder share."""
        audio = {"audio": self.encoding.audio_format, **self.encoding.settings()}
        chosen = {"where": self.where, "holdout": self.holdouts, "by": self.holdouts and self.by}
        chosen = {key: value for key, value in chosen.items() if value}
        return source.settings() | audio | chosen | {"shard_size": self.shard_size, "seed": self.seed}


def choose_encoding(source: Source[Any], given: Mapping[str, Any]) -> Encoding:
    """What is not `given` stays as the source stores it, or else has its default."""
    stored, rate = source.stored_as(), source.options.sampling_rate
    given = {key: value for key, value in given.items() if key in AUDIO_SETTINGS}
    audio = given.get("audio", stored.get("audio", "flac"))
    if "audio" not in given and audio in LOSSY:  # encoding it again would lose more
        is_unchanged = given.keys() <= {"channels"} and rate == stored["sampling_rate"]
        audio, rate = (
            (KEEP, None) if is_unchanged else (audio if "bitrate" in given and audio != KEEP else "flac", rate)
        )
    kept = {key: stored[key] for key in ("channels", *["bits"] * (audio not in LOSSY)) if key in stored}
    return Encoding(rate, audio, **kept | {key: value for key, value in given.items() if key != "audio"})


def inherited(index: Index) -> dict[str, Any]:
    """The keywords that an append takes from the folder where they are not given."""
    keys = (*AUDIO_SETTINGS, "shard_size", "seed", "where", "holdout", "by")
    formats = frozenset.intersection(*(frozenset(split.formats) for split in index.splits.values()))
    return {"to": formats, **{key: index.settings[key] for key in keys if key in index.settings}}


def listed(values: str | Iterable[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else list(values or ())


def _merges(merge: str | Iterable[str] | Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    if not isinstance(merge, Mapping):
        merge = {name: parts.split("+") for name, _, parts in (text.partition("=") for text in listed(merge))}
    merges = {split_name(name): [split_name(part) for part in listed(parts)] for name, parts in merge.items()}
    for name, parts in merges.items():
        if not parts or len(set(parts)) < len(parts) or not all(re.fullmatch(r"\w+", each) for each in (name, *parts)):
            raise UsageError(f"The merge {name!r} is not valid: expected a form such as eval=eval_clean+eval_other.")
    return merges


def _holdouts(holdout: str | Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    pairs = holdout.items() if isinstance(holdout, Mapping) else [each.partition("=")[::2] for each in listed(holdout)]
    holdouts = {}
    for name, size in pairs:
        match = re.fullmatch(r"(\d*\.?\d+) ?([%h])", str(size).strip())
        is_free = re.fullmatch(r"(?!all$|train$)\w+", name := split_name(name)) and name not in holdouts
        if not (match and is_free and 0 < float(match[1]) < (100 if match[2] == "%" else math.inf)):
            raise UsageError(
                f"The holdout {name}={size} is not valid: expected a new name and a size, as in dev=2% or test=10h."
            )
        holdouts[name] = f"{float(match[1]):g}{match[2]}"
    return holdouts
