"""Arithmetic on samples."""

import numpy as np
import soxr

from .recording import FULL_SCALE


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Always in floating point: on integers, soxr adds random dither."""
    return soxr.resample(samples.astype(np.float32, copy=False), rate, new_rate, quality="HQ")


def quantize(samples: np.ndarray) -> np.ndarray:
    """Round floats on the 16-bit scale, in place. Peaks past full scale are clipped, so they cannot wrap around."""
    if samples.dtype == np.int16:
        return samples
    return np.rint(samples, out=samples).clip(-FULL_SCALE, FULL_SCALE - 1, out=samples).astype(np.int16)
