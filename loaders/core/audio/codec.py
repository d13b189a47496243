"""Between samples and the two forms in which audio is written: mono 16-bit FLAC or WAV."""

import io
from typing import Literal

import numpy as np
import soundfile
import soxr

from ..errors import DamageError
from . import flac, wav

type AudioFormat = Literal["flac", "wav"]
FULL_SCALE = 32768
_STEP = np.array(1 / FULL_SCALE, np.float32)


def encode(samples: np.ndarray, rate: int, audio_format: AudioFormat) -> bytes:
    if audio_format == "wav":
        return wav.encode(samples, rate)
    out = io.BytesIO()
    with soundfile.SoundFile(out, "w", rate, 1, "PCM_16", format="FLAC") as file:
        file.write(samples)
    return out.getvalue()


class Encoded:
    """Our own audio, with the `frames` and the `rate` that its header states."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._is_flac = data, data[:4] == flac.MAGIC
        if self._is_flac:
            info = flac.stream_info(data)
            self.frames, self.rate = info.frames, info.rate
        else:
            layout = _wav_layout(data)
            self.frames, self.rate, self._start = layout.size // 2, layout.rate, layout.start

    def decode_into(self, out: np.ndarray) -> None:
        """Fill `out` (contiguous, `frames` long; int16, or float32 in [-1, 1)) with what soundfile would give."""
        if self._is_flac:
            flac.decode_into(self._data, out)
            return
        samples = np.frombuffer(self._data, "<i2", self.frames, self._start)
        if out.dtype.kind == "f":
            np.multiply(samples, _STEP, out)
        else:
            out[:] = samples


def measure(data: bytes | memoryview) -> tuple[int, int]:
    audio = Encoded(data)
    return audio.frames, audio.rate


def decode(data: bytes | memoryview, dtype: type = np.int16) -> tuple[np.ndarray, int]:
    audio = Encoded(data)
    samples: np.ndarray = np.empty(audio.frames, dtype)
    audio.decode_into(samples)
    return samples, audio.rate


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
