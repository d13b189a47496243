"""Between samples and the two forms in which audio is written: mono 16-bit FLAC or WAV."""

import io
from typing import Literal

import numpy as np
import soundfile
import soxr

from ..errors import DamageError
from . import flac, wav

AudioFormat = Literal["flac", "wav"]
FULL_SCALE = 32768


def encode(samples: np.ndarray, rate: int, audio_format: AudioFormat) -> bytes:
    if audio_format == "wav":
        return wav.encode(samples, rate)
    out = io.BytesIO()
    with soundfile.SoundFile(out, "w", rate, 1, "PCM_16", format="FLAC") as file:
        file.write(samples)
    return out.getvalue()


def measure(data: bytes | memoryview) -> tuple[int, int]:
    """The frames and the rate that the header of our own audio states."""
    if data[:4] == flac.MAGIC:
        info = flac.stream_info(data)
        return info.frames, info.rate
    layout = _wav_layout(data)
    return layout.size // 2, layout.rate


def decode(data: bytes | memoryview, dtype: type = np.int16) -> tuple[np.ndarray, int]:
    frames, rate = measure(data)
    samples: np.ndarray = np.empty(frames, dtype)
    decode_into(data, samples)
    return samples, rate


def decode_into(data: bytes | memoryview, out: np.ndarray) -> None:
    """Fill `out` (contiguous; int16, or float32 in [-1, 1)) with the samples that soundfile would give."""
    if data[:4] == flac.MAGIC:
        flac.decode_into(data, out)
        return
    layout = _wav_layout(data)
    if layout.size // 2 < len(out):
        raise DamageError(f"expected {len(out)} samples, but the file holds {layout.size // 2}")
    samples = np.frombuffer(data, "<i2", len(out), layout.start)
    if out.dtype == np.int16:
        out[:] = samples
    else:
        np.multiply(samples, np.float32(1 / FULL_SCALE), out=out)


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Always in floating point: on integers, soxr adds random dither."""
    return soxr.resample(samples.astype(np.float32, copy=False), rate, new_rate, quality="HQ")


def quantize(samples: np.ndarray) -> np.ndarray:
    """Round floats on the 16-bit scale, in place. Peaks past full scale are clipped, so they cannot wrap around."""
    if samples.dtype == np.int16:
        return samples
    return np.rint(samples, out=samples).clip(-FULL_SCALE, FULL_SCALE - 1, out=samples).astype(np.int16)


def _wav_layout(data: bytes | memoryview) -> wav.Layout:
    layout = wav.layout(data, len(data)) if data[:4] == wav.MAGIC else None
    if not layout or not layout.is_plain:
        raise DamageError("expected mono 16-bit FLAC or WAV")
    return layout
