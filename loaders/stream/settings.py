"""The arguments that decide a stream's order, checked and in plain Python types."""

import math
import numbers
from dataclasses import asdict, dataclass
from typing import Any

from ..core.errors import UsageError
from .plan import Limits

DEFAULT_BATCH_SECONDS = 200.0


@dataclass
class Settings:
    batch_seconds: float | None
    batch_size: int | None
    shuffle: bool
    seed: int
    even_steps: bool
    min_duration: float | None
    max_duration: float | None
    sampling_rate: int | None

    def __post_init__(self) -> None:
        if self.batch_seconds is None and self.batch_size is None:
            self.batch_seconds = DEFAULT_BATCH_SECONDS
        self.shuffle, self.even_steps = bool(self.shuffle), bool(self.even_steps)
        self.seed = whole_number("seed", self.seed, 0)
        for name in ("batch_size", "sampling_rate"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, whole_number(name, value, 1))
        for name in ("batch_seconds", "min_duration", "max_duration"):
            if (value := getattr(self, name)) is not None:
                value = seconds(name, value)
                setattr(self, name, None if math.isinf(value) and name == "max_duration" else value)
        if self.batch_seconds in (0, math.inf):
            raise UsageError(f"batch_seconds is {self.batch_seconds:g}. Give the seconds of audio that fit in a batch.")

    @property
    def limits(self) -> Limits:
        return Limits(self.batch_size, self.batch_seconds)

    def fixed(self) -> dict[str, Any]:
        """Those that a saved state needs unchanged."""
        return {name: value for name, value in asdict(self).items() if name not in Limits._fields}


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{name} is {value!r}. Give a whole number from {least} up.")
    return int(value)


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise UsageError(f"{name} is {value!r}. Give a number of seconds that is not negative.")
    return float(value)


def number(name: str, value: Any, may_be_zero: bool = True) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= float(value) < math.inf and (value or may_be_zero)):
        raise UsageError(f"{name} is {value!r}. Give a number {'from 0 up' if may_be_zero else 'above 0'}.")
    return float(value)
