"""One utterance's samples, gathered from the blocks of its recording: mixed, resampled, scaled and rounded."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import DamageError
from .encoding import Encoding, Level
from .loudness import loudness
from .recording import Form
from .remarks import Remark
from .samples import FULL_SCALE, join, mix_down, peak, quantize, resampler

MAX_OVERRUN = 0.5  # seconds by which a segment may pass the end of its recording, as in Kaldi
MAX_SAMPLES = 1 << 27  # in one utterance as it is stored
_WINDOW = 1 << 20  # frames that are mixed and resampled at a time, counted from the start of the segment
_GAIN_STEP = 1 / 1024  # in dB, so that a float32 column holds a gain exactly


class Segment(NamedTuple):
    """The part of a recording that one utterance takes."""

    utterance_id: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    raw_rate: int | None = None  # of a file that has no header
    gain: float | None = None  # in dB, in place of the gain that this segment would get by itself

    def overrun(self, frames: int, rate: int) -> Remark:
        """Raises if it ends too far beyond a recording of this length."""
        last = frames if self.end is None else round(self.end * rate)
        if last - frames > MAX_OVERRUN * rate:
            raise DamageError(
                f"{self.utterance_id} ends at {last / rate:.2f} s, but the audio ends at {frames / rate:.2f} s"
            )
        return Remark.CLIPPED_TO_END if last > frames else Remark(0)


class Cut:
    """Works on the 16-bit scale, and in int16 for as long as that is exact."""

    def __init__(self, segment: Segment, source: Form, encoding: Encoding) -> None:
        self.segment, self._source, self._level = segment, source, encoding.level
        self.form = encoding.form_for(source if segment.channel is None else source._replace(channels=1))
        self.remarks = Remark(0)
        self.source_frames = 0
        self._pending: list[np.ndarray] = []
        self._parts: list[np.ndarray] = []
        self._is_too_loud = False
        self._resampler = None
        if self.form.rate != source.rate:
            self._resampler = resampler(source.rate, self.form.rate, self.form.channels)
            self.remarks |= Remark.RESAMPLED

    def check_size(self, source_frames: int) -> None:
        per_second = self.form.rate * self.form.channels
        if source_frames / self._source.rate * per_second > MAX_SAMPLES:
            raise DamageError(
                f"{self.segment.utterance_id} passes the limit of {MAX_SAMPLES} samples for one utterance, which is "
                f"{MAX_SAMPLES / per_second / 60:.0f} minutes of this audio. Give it segments with starts and ends"
            )

    def add(self, block: np.ndarray) -> None:
        """At most a window of frames."""
        self.source_frames += len(block)
        self.check_size(self.source_frames)
        self._pending.append(block)
        if self.source_frames > (len(self._parts) + 1) * _WINDOW:
            pending = join(self._pending)
            self._pending = [pending[_WINDOW:]]
            self._parts.append(self._convert(pending[:_WINDOW], is_last=False))

    def finish(self) -> tuple[np.ndarray, float]:
        """The samples to store, and the gain in dB that they were given."""
        samples = join([*self._parts, self._convert(join(self._pending), is_last=True)]) if self._pending else None
        self._parts = self._pending = []
        if samples is None or not len(samples):
            raise DamageError(f"it holds no samples for {self.segment.utterance_id}")
        if gain := self._gain(samples):
            samples = samples * np.float32(10 ** (gain / 20))
        samples = quantize(samples, self.form.bits or 16)
        if not samples[len(samples) // 2, 0] and not samples.any():
            self.remarks |= Remark.SILENT
        return samples, gain

    def _convert(self, samples: np.ndarray, is_last: bool) -> np.ndarray:
        is_exact = samples.dtype == np.int16
        if not is_exact:
            if not (highest := peak(samples)) < 1e12:
                raise DamageError("some of its samples are not numbers, or are far too large to be sound")
            self._is_too_loud |= highest > 1
        if samples.shape[1] > self.form.channels:
            samples, is_mixed = mix_down(samples)
            self.remarks |= Remark.MIXED_DOWN if is_mixed else Remark.ONE_CHANNEL
        if not is_exact:
            samples = samples * np.float32(FULL_SCALE)
        if self._resampler:
            return self._resampler.resample_chunk(np.ascontiguousarray(samples, np.float32), is_last)
        return samples

    def _gain(self, samples: np.ndarray) -> float:
        gain = self.segment.gain
        if not (self._level or self._is_too_loud) or not (highest := peak(samples)):
            return gain or 0.0
        wanted = _wanted_gain(samples, self.form.rate, highest, self._level) if self._level else 0.0
        room = 20 * math.log10((FULL_SCALE - 1) / highest)
        if wanted > room + _GAIN_STEP:
            self.remarks |= Remark.SCALED
        return math.floor(min(wanted, room) / _GAIN_STEP) * _GAIN_STEP if gain is None else gain


def _wanted_gain(samples: np.ndarray, rate: int, highest: float, level: Level) -> float:
    """What is too quiet to be measured, or to show in 16 bits, is left as it is."""
    if level.unit == "dBFS":
        return level.decibels - 20 * math.log10(highest / FULL_SCALE) if highest > 0.5 else 0.0
    found = loudness(samples, rate, FULL_SCALE)
    return 0.0 if found is None else level.decibels - found
