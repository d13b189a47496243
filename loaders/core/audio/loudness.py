"""Integrated loudness, by ITU-R BS.1770. All channels weigh the same, since their places are not known."""

import math
from functools import lru_cache

import numpy as np

_OFFSET = -0.691
_ABSOLUTE_GATE = 10 ** ((-70 - _OFFSET) / 10)
_RELATIVE_GATE = 0.1
_STEPS_PER_SECOND, _STEPS_PER_BLOCK = 10, 4
_STEPS_AT_ONCE = 30


def loudness(samples: np.ndarray, rate: int, full_scale: float) -> float | None:
    """In LUFS, of frames x channels. None if all of it is below the standard's gate of -70."""
    step = max(1, round(rate / _STEPS_PER_SECOND))
    starts = range(0, len(samples), step * _STEPS_AT_ONCE)
    energies = np.concatenate([_energies(samples, start, step, rate) for start in starts]) / full_scale**2
    if len(samples) < step * _STEPS_PER_BLOCK:  # too short for the standard, so it is one block
        powers = energies.sum(keepdims=True) / len(samples)
    else:
        powers = np.convolve(energies[: len(samples) // step], np.ones(_STEPS_PER_BLOCK), "valid")
        powers /= step * _STEPS_PER_BLOCK
    powers = powers[powers > _ABSOLUTE_GATE]
    if not len(powers):
        return None
    return _OFFSET + 10 * math.log10(powers[powers > _RELATIVE_GATE * powers.mean()].mean())


def _energies(samples: np.ndarray, start: int, step: int, rate: int) -> np.ndarray:
    """Of each step from `start` on, after K-weighting. The filter forgets within one step, so an FFT can apply it."""
    size, before = step * (_STEPS_AT_ONCE + 2), min(start, step)
    spectrum = np.fft.rfft(samples[start - before : start + step * _STEPS_AT_ONCE].T.astype(np.float64), size)
    weighted = np.fft.irfft(spectrum * _k_weighting(rate, size), size)[:, before:]
    power = np.square(weighted[:, : min(len(samples) - start, step * _STEPS_AT_ONCE)]).sum(axis=0)
    return np.add.reduceat(power, np.arange(0, len(power), step))


@lru_cache(8)
def _k_weighting(rate: int, size: int) -> np.ndarray:
    """A high shelf and a high-pass, from the analogue filters that give the standard's coefficients at 48 kHz."""
    warped = 1j * np.tan(np.pi * np.fft.rfftfreq(size))
    s, gain = warped / math.tan(math.pi * 1681.9745 / rate), 10 ** (3.999844 / 20)
    shelf = (gain * s**2 + gain**0.499667 * s / 0.707175 + 1) / (s**2 + s / 0.707175 + 1)
    s = warped / math.tan(math.pi * 38.13547 / rate)
    return shelf * 1.004995 * s**2 / (s**2 + s / 0.500327 + 1)
