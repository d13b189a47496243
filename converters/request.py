"""What a conversion is asked to write, checked before anything is read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ..loaders.core.audio import KEEP, Encoding
from ..loaders.core.corpus import Source, split_name
from ..loaders.core.errors import UsageError
from ..loaders.core.sizes import parse_size
from .formats import FORMATS, LOSSY, SHARDS


@dataclass(frozen=True)
class Request:
    formats: frozenset[str]
    shard_size: int
    seed: int
    merges: dict[str, list[str]]
    in_place: bool
    skip_damaged: bool
    overwrite: bool
    encoding: Encoding = field(default=Encoding(None, "flac"))  # `convert` sets it once the source is open

    @classmethod
    def parse(
        cls,
        to: str | Iterable[str],
        shard_size: int | str,
        seed: int,
        merge: str | Iterable[str] | Mapping[str, Iterable[str]],
        **flags: Any,
    ) -> Self:
        formats = frozenset(listed(to)) or frozenset([SHARDS])
        if unknown := sorted(formats - {SHARDS, *FORMATS}):
            raise UsageError(f"There is no format {unknown[0]!r}. Choose from: {SHARDS}, {', '.join(FORMATS)}.")
        if not isinstance(seed, int) or not 0 <= seed < 1 << 63:
            raise UsageError(f"seed={seed} is not valid: expected a whole number, 0 or more.")
        if (merge or flags["in_place"]) and formats == {SHARDS}:
            raise UsageError("--merge and --in-place apply to manifests. Add a format, such as --to nemo.")
        return cls(formats, parse_size("shard_size", shard_size), seed, _merges(merge), **flags)

    def settings(self, source: Source[Any]) -> dict[str, Any]:
        """What all splits of one output folder share."""
        audio = {"audio": self.encoding.audio_format, **self.encoding.settings()}
        return source.settings() | audio | {"shard_size": self.shard_size, "seed": self.seed}


def choose_encoding(source: Source[Any], given: Mapping[str, Any]) -> Encoding:
    """What is not `given` stays as the source stores it, or else has its default."""
    stored, rate = source.stored_as(), source.options.sampling_rate
    audio = given.get("audio", stored.get("audio", "flac"))
    if "audio" not in given and audio in LOSSY:  # encoding it again would lose more
        is_unchanged = given.keys() <= {"channels"} and rate == stored["sampling_rate"]
        audio, rate = (
            (KEEP, None) if is_unchanged else (audio if "bitrate" in given and audio != KEEP else "flac", rate)
        )
    inherited = {key: stored[key] for key in ("channels", *["bits"] * (audio not in LOSSY)) if key in stored}
    return Encoding(rate, audio, **inherited | {key: value for key, value in given.items() if key != "audio"})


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
