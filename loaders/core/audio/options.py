"""The options that say how audio is to be stored."""

import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from ..errors import UsageError
from .codecs import CODECS, Codec
from .recording import Form, form_of

KEEP = "keep"
_AUDIO_FORMATS = (*(name for name, codec in CODECS.items() if codec.write), KEEP)
_BITRATES = range(6000, 256001)

type AudioFormat = str  # the name of a codec, or KEEP


class Level(NamedTuple):
    decibels: float
    unit: str  # LUFS for loudness, or dBFS for the peak


@dataclass(frozen=True)
class Encoding:
    """Takes the options as a user gives them."""

    sampling_rate: int | None  # None keeps each recording's own
    audio_format: AudioFormat | None  # None only checks that each file can be used as it is
    bitrate: int | str | None = None  # for each channel
    bits: int = 16
    channels: str = "mono"
    normalize: str | None = None

    def __post_init__(self) -> None:
        _check_choice("--audio", self.audio_format or KEEP, _AUDIO_FORMATS)
        _check_choice("--bits", self.bits, (16, 24))
        _check_choice("--channels", self.channels, ("mono", KEEP))
        if self.audio_format == KEEP and (self.sampling_rate or self.bits != 16 or self.normalize):
            raise UsageError("--audio keep changes nothing, so it takes no --sample-rate, --bits or --normalize.")
        if self.audio_format is None and self.normalize:
            raise UsageError("--in-place changes no audio, so it takes no --normalize.")
        if codec := self.codec:
            if codec.bitrate and self.bits != 16:
                raise UsageError(f"--audio {codec.name} is lossy, so it takes no --bits. Choose its --bitrate.")
            if codec.rates and self.sampling_rate:
                _check_choice(f"With --audio {codec.name}, --sample-rate", self.sampling_rate, codec.rates)
        if codec and codec.bitrate:
            object.__setattr__(self, "bitrate", _bitrate(codec.bitrate if self.bitrate is None else self.bitrate))
        elif self.bitrate is not None:
            raise UsageError("--bitrate is only for --audio opus.")
        if level := self.level:
            object.__setattr__(self, "normalize", f"{level.decibels:g}{level.unit}")

    @property
    def codec(self) -> Codec | None:
        """None where nothing is encoded."""
        return CODECS.get(self.audio_format or KEEP)

    @cached_property
    def level(self) -> Level | None:
        if self.normalize is None:
            return None
        match = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?(?:(lufs)|dbfs)", str(self.normalize), re.IGNORECASE)
        if not match or not -70 < float(match[1]) <= 0:
            raise UsageError(
                "--normalize takes a loudness such as -23LUFS or a peak such as -1dBFS, "
                f"above -70 and at most 0, not {self.normalize!r}."
            )
        return Level(float(match[1]), "LUFS" if match[2] else "dBFS")

    def settings(self) -> dict[str, Any]:
        """Those beyond the rate and the format that are not at their defaults, each in one spelling."""
        return {each.name: value for each in fields(self)[2:] if (value := getattr(self, each.name)) != each.default}

    def form_for(self, source: Form) -> Form:
        rate = self.sampling_rate or source.rate
        if (codec := self.codec) and codec.rates:
            rate = next((each for each in codec.rates if each >= rate), codec.rates[-1])
        return form_of(rate, source.channels if self.channels == KEEP else 1, self.bits)


def _check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} is one of {', '.join(map(str, choices))}, not {value!r}.")


def _bitrate(value: int | str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(k?)", str(value), re.IGNORECASE)
    if not match or (bitrate := round(float(match[1]) * (1000 if match[2] else 1))) not in _BITRATES:
        raise UsageError(f"--bitrate is from 6k to 256k bits a second for each channel, such as 32k, not {value!r}.")
    return bitrate
