"""Audio as it is stored: one utterance's bytes."""

import numpy as np
import xxhash

from .codecs import CODECS, codec_of, open_file
from .recording import Form, Recording, fill, held
from .samples import FULL_SCALE, quantize


class Encoded:
    """The `frames` are exact. Where no header has them, as in a kept M4A or WebM file, the audio is decoded at once."""

    def __init__(self, data: bytes | memoryview) -> None:
        _, recording = open_file(held(data))
        self._data, self._recording, self.form = data, recording, recording.form
        self.rate, self.channels, _ = recording.form
        self._samples = recording.decode() if recording.frames is None else None
        self.frames = (recording.frames or 0) if self._samples is None else len(self._samples)

    def check(self) -> None:
        """Raises a `DamageError` for all that the container can tell."""
        self._recording.check()

    @property
    def hash(self) -> int:
        return audio_hash(self._recording, self._data)

    def decode_into(self, out: np.ndarray) -> None:
        """Fill `out`, which is int16, or float32 with a full scale of 1.

        It is `channels` x `frames`, or has one contiguous dimension and takes the mix of the channels.
        """
        if self._samples is None:
            self._recording.decode_into(out)
        else:
            fill(out, self._samples)


def audio_hash(recording: Recording, data: bytes | memoryview) -> int:
    """The first half of the MD5 of the samples, which FLAC's header gives for free.

    Decoders of lossy audio disagree, so in any form that we could not have written it is the XXH3 of the file's `data`.
    """
    return int.from_bytes(recording.md5()[:8]) if recording.form.bits else xxhash.xxh3_64_intdigest(data)


def encode(samples: np.ndarray, rate: int, audio_format: str) -> bytes:
    """Of int16 frames, or frames x channels."""
    return CODECS[audio_format].encode(samples, Form(rate, samples.shape[1] if samples.ndim > 1 else 1))


def decode(data: bytes | memoryview, dtype: type = np.int16, mono: bool = True) -> tuple[np.ndarray, int]:
    """The samples and the rate. Unless `mono`, they are channels x frames."""
    audio = Encoded(data)
    samples: np.ndarray = np.empty(audio.frames if mono else (audio.channels, audio.frames), dtype)
    audio.decode_into(samples)
    return samples, audio.rate


def transcode(data: bytes | memoryview, audio_format: str) -> bytes | memoryview:
    """The rate, the channels and the bits stay. Lossy audio gets 16 bits."""
    if codec_of(data).name == audio_format:
        return data
    audio = Encoded(data)
    bits = audio.form.bits or 16
    samples = np.empty((audio.channels, audio.frames), np.int16 if bits == 16 else np.float32)
    audio.decode_into(samples)
    stored = samples if bits == 16 else quantize(samples * np.float32(FULL_SCALE), bits)
    return CODECS[audio_format].encode(stored.T, audio.form._replace(bits=bits))


def stored_size(audio_format: str, frames: int, form: Form) -> int | None:
    """In bytes, where the length tells it."""
    codec = CODECS.get(audio_format)
    return codec.size(frames, form) if codec and codec.size else None
