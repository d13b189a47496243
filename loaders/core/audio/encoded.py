"""Audio as it is stored: one utterance's bytes."""

import numpy as np

from ..archives import KeptFile
from ..errors import DamageError
from .codecs import CODECS, codec_of
from .recording import Form
from .samples import quantize, resample  # noqa: F401


class Encoded:
    def __init__(self, data: bytes | memoryview) -> None:
        self.codec = codec_of(data)
        self._recording = self.codec.open(KeptFile("", len(data), data))  # type: ignore[arg-type]
        self.form, self.frames = self._recording.form, self._recording.frames
        self.rate, self.channels, bits = self.form
        if not bits:
            raise DamageError("it is not in a form that is ever stored")

    def check(self) -> None:
        """Raises a `DamageError` for all that can be found without knowing what the samples should be."""
        self._recording.check()

    @property
    def hash(self) -> int:
        """The first half of the MD5 of the samples, which FLAC's header gives for free."""
        return int.from_bytes(self._recording.md5()[:8])

    def decode_into(self, out: np.ndarray) -> None:
        """Fill `out`: contiguous, `frames` long, and int16, or float32 with a full scale of 1."""
        self._recording.decode_into(out)


def encode(samples: np.ndarray, rate: int, audio_format: str) -> bytes:
    write = CODECS[audio_format].write
    assert write
    return write(samples, Form(rate))


def decode(data: bytes | memoryview, dtype: type = np.int16) -> tuple[np.ndarray, int]:
    audio = Encoded(data)
    samples: np.ndarray = np.empty(audio.frames, dtype)
    audio.decode_into(samples)
    return samples, audio.rate


def measure(data: bytes | memoryview) -> tuple[int, int]:
    audio = Encoded(data)
    return audio.frames, audio.rate


def transcode(data: bytes | memoryview, audio_format: str) -> bytes | memoryview:
    return data if codec_of(data).name == audio_format else encode(*decode(data), audio_format)


def stored_size(audio_format: str, frames: int, form: Form) -> int | None:
    """In bytes, where the length tells it."""
    return CODECS[audio_format].size(frames, form)
