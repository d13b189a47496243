"""A source's options, given as Python values or as the text of `--set KEY=VALUE`."""

import math
import typing
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import NoneType
from typing import Annotated, Any, Literal, Self

from ..errors import UsageError
from .splits import split_name

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ALL_SPLITS = "*"


def _rate(value: Any) -> int | None:
    if str(value).lower() in ("native", "none"):
        return None
    if not 1000 <= (rate := int(str(value))) <= 384000:
        raise ValueError
    return rate


def _seconds(value: Any) -> float:
    if not 0 <= (seconds := float(value)) < math.inf:
        raise ValueError
    return seconds


def _limits(value: Any) -> dict[str, int]:
    if value is not None and not isinstance(value, Mapping):
        pairs = (part.rpartition(":") for part in str(value).split(","))
        value = {split.strip() or _ALL_SPLITS: count for split, _, count in pairs}
    limits = {split_name(split): int(str(count)) for split, count in sorted((value or {}).items())}
    if any(count < 1 for count in limits.values()):
        raise ValueError
    return limits


def names(value: Any) -> tuple[str, ...]:
    """Parses a comma-separated list."""
    parts = value.split(",") if isinstance(value, str) else value or ()
    return tuple(sorted({str(part).strip() for part in parts} - {""}))


type _Rate = Annotated[int | None, _rate, "a rate in Hz, such as 16000, or native"]
type Seconds = Annotated[float, _seconds, "seconds, such as 0.5 or 30"]


@dataclass(frozen=True)
class Options:
    """What every source takes. A field's type says how it is parsed; `Annotated` adds a parser and its description."""

    sampling_rate: _Rate = 16000
    min_duration: Seconds | None = None
    max_duration: Seconds | None = None
    limit: Annotated[dict[str, int] | None, _limits, "a count, or counts such as train:1000,dev:100"] = None

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        hints = typing.get_type_hints(cls, include_extras=True)
        if unknown := sorted(values.keys() - hints.keys()):
            raise UsageError(f"There is no option {unknown[0]!r} for this source. Choose from: {', '.join(hints)}.")
        options = cls(**{key: _parse(key, value, hints[key]) for key, value in values.items()})
        if (options.min_duration or 0) > (math.inf if options.max_duration is None else options.max_duration):
            raise UsageError("min_duration is above max_duration, so nothing would be kept.")
        return options

    def settings(self) -> dict[str, Any]:
        """What the index records, as JSON values. Override it to keep local paths out."""
        values = asdict(self) | {"limit": self.limit or None}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}

    def limit_for(self, split: str) -> int | None:
        limits = self.limit or {}
        return limits.get(split, limits.get(_ALL_SPLITS))

    def limited_splits(self) -> set[str]:
        return set(self.limit or ()) - {_ALL_SPLITS}


@dataclass(frozen=True)
class NativeRateOptions(Options):
    """For speech synthesis, which needs the whole band."""

    sampling_rate: _Rate = None


def _parse(key: str, value: Any, hint: Any) -> Any:
    """msgspec would refuse much that users write, such as `.5`, `yes`, a path or a NumPy number."""
    hint = getattr(hint, "__value__", hint)  # of an alias
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Union:
        return None if value is None else _parse(key, value, next(each for each in arguments if each is not NoneType))
    if origin in (list, tuple):
        parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        return origin(_parse(key, part, arguments[0] if arguments else str) for part in parts or ())
    if origin is Annotated:
        parser, expected = arguments[1:]
    elif origin in (Literal, bool):
        choices = _BOOLEANS if hint is bool else {str(choice).lower(): choice for choice in arguments}
        parser, value = choices.__getitem__, str(value).lower()
        expected = "true or false" if hint is bool else "one of " + ", ".join(choices)
    else:
        parser, value, expected = hint, str(value), "a whole number" if hint is int else "a number"
    try:
        return parser(value)
    except KeyError, TypeError, ValueError:
        raise UsageError(f"{key}={value} is not valid: expected {expected}.") from None
