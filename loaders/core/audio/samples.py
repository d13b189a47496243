"""Arithmetic on samples."""

import numpy as np
import soxr

from ..errors import DamageError

FULL_SCALE = 32768
_STEP = np.array(1 / FULL_SCALE, np.float32)
_QUALITY = "HQ"
_CANCELLED = 0.1  # of the power that a mix of unrelated channels would have


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Frames, or frames x channels. Always in floating point: on integers, soxr adds random dither."""
    return soxr.resample(samples.astype(np.float32, copy=False), rate, new_rate, quality=_QUALITY)


def resampler(rate: int, new_rate: int, channels: int) -> soxr.ResampleStream:
    """Gives the same samples as `resample`, a part at a time."""
    return soxr.ResampleStream(rate, new_rate, channels, quality=_QUALITY)


def quantize(samples: np.ndarray, bits: int = 16) -> np.ndarray:
    """Round floats on the 16-bit scale, in place, to int16 or to the top `bits` of int32.

    Peaks past full scale are clipped, so they cannot wrap around.
    """
    if bits == 16 and samples.dtype == np.int16:
        return samples
    if bits > 16:
        samples = samples * np.float32(1 << bits - 16)
    limit = 1 << bits - 1
    np.rint(samples, out=samples).clip(-limit, limit - 1, out=samples)
    return samples.astype(np.int16) if bits == 16 else samples.astype(np.int32) << 32 - bits


def store(out: np.ndarray, samples: np.ndarray) -> None:
    """Each is int16, or float32 with a full scale of 1."""
    if out.dtype == samples.dtype:
        out[:] = samples
    elif samples.dtype == np.int16:
        np.multiply(samples, _STEP, out)
    else:
        out[:] = quantize(samples * np.float32(FULL_SCALE))


def little_endian(samples: np.ndarray, bits: int) -> memoryview:
    """Interleaved, as in a WAV file. Takes what `quantize` gives, or floats with a full scale of 1."""
    if samples.dtype.kind == "f":
        samples = quantize(samples * np.float32(FULL_SCALE), bits)
    if bits == 16:
        return np.ascontiguousarray(samples, "<i2").reshape(-1).data
    return np.ascontiguousarray(samples, "<i4").view(np.uint8).reshape(-1, 4)[:, 4 - bits // 8 :].flatten().data


def mix_down(samples: np.ndarray) -> tuple[np.ndarray, bool]:
    """The mean of the channels, and True. Where they cancel, the loudest one, and False."""
    channels = np.ascontiguousarray(samples.T, np.float32)
    mix = channels.mean(axis=0)
    powers = np.einsum("ij,ij->i", channels, channels)
    if np.einsum("i,i", mix, mix) < _CANCELLED * powers.mean() / len(channels):
        return channels[powers.argmax(), :, None], False
    return mix[:, None], True


def peak(samples: np.ndarray) -> float:
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))


def checked_peak(samples: np.ndarray) -> float:
    """Of samples as they were decoded."""
    if not (highest := peak(samples)) < 1e12:
        raise DamageError("some of its samples are not numbers, or are far too large to be sound")
    return highest


def join(blocks: list[np.ndarray]) -> np.ndarray:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
