"""One utterance's samples, from its blocks of a recording: mixed, resampled, scaled and rounded."""

import math

import numpy as np

from ..errors import DamageError
from .loudness import loudness
from .options import Encoding, Level
from .recording import WINDOW, Form, Recording
from .remarks import Remark
from .samples import FULL_SCALE, checked_peak, join, mix_down, peak, quantize, resample, resampler
from .segment import Segment

_MAX_SAMPLES = 1 << 27  # in one utterance as it is stored
_GAIN_STEP = 1 / 1024  # in dB, so that a float32 column holds a gain exactly


class Processor:
    """Works on the 16-bit scale, and in int16 for as long as that is exact."""

    source_frames = 0
    _is_too_loud = False
    _resampler = None  # only for an utterance of several windows

    def __init__(self, recording: Recording, segment: Segment, encoding: Encoding) -> None:
        self._rate, channels, _ = recording.form
        if (segment.channel or 0) >= channels:
            raise DamageError(f"channel {segment.channel} is wanted (counting from 0), but it has only {channels}")
        self.segment, self.remarks, self._level = segment, recording.remarks, encoding.level
        self.form = encoding.form_for(recording.form if segment.channel is None else Form(self._rate))
        self._pending: list[np.ndarray] = []
        self._parts: list[np.ndarray] = []
        if self.form.rate != self._rate:
            self.remarks |= Remark.RESAMPLED
        if recording.frames is not None:
            self.note_end(recording.frames)
            first, last = segment.span(recording.frames, self._rate)
            self._check_size(last - first)

    def note_end(self, frames: int) -> None:
        """Takes the length of the recording, once that is known."""
        if self.segment.overruns(frames, self._rate):
            self.remarks |= Remark.CLIPPED_TO_END

    def add(self, block: np.ndarray) -> None:
        """At most a window of frames."""
        self.source_frames += len(block)
        self._check_size(self.source_frames)
        self._pending.append(block)
        if self.source_frames > (len(self._parts) + 1) * WINDOW:
            pending = join(self._pending)
            self._pending = [pending[WINDOW:]]
            self._parts.append(self._convert(pending[:WINDOW], is_last=False))

    def finish(self) -> tuple[np.ndarray, float]:
        """The samples to store, and the gain in dB that they were given."""
        samples = join([*self._parts, self._convert(join(self._pending), is_last=True)]) if self._pending else None
        self._parts = self._pending = []
        if samples is None or not len(samples):
            raise self.segment.empty_error()
        if gain := self._gain(samples):
            samples = samples * np.float32(10 ** (gain / 20))
        samples = quantize(samples, self.form.bits or 16)
        if not samples[len(samples) // 2, 0] and not samples.any():
            self.remarks |= Remark.SILENT
        return samples, gain

    def _check_size(self, source_frames: int) -> None:
        per_second = self.form.rate * self.form.channels
        if source_frames / self._rate * per_second > _MAX_SAMPLES:
            raise DamageError(
                f"{self.segment.utterance_id} passes the limit of {_MAX_SAMPLES} samples for one utterance, which is "
                f"{_MAX_SAMPLES / per_second / 60:.0f} minutes of this audio. Give it segments with starts and ends"
            )

    def _convert(self, samples: np.ndarray, is_last: bool) -> np.ndarray:
        rate, channels, _ = self.form
        is_exact = samples.dtype == np.int16
        if not is_exact:
            self._is_too_loud |= checked_peak(samples) > 1
        if samples.shape[1] > channels:
            samples, is_mixed = mix_down(samples)
            self.remarks |= Remark.MIXED_DOWN if is_mixed else Remark.ONE_CHANNEL
        if rate != self._rate and is_last and not self._parts:
            samples = resample(samples, self._rate, rate)
        elif rate != self._rate:
            self._resampler = self._resampler or resampler(self._rate, rate, channels)
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples, np.float32), is_last)
        return samples if is_exact else samples * np.float32(FULL_SCALE)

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
