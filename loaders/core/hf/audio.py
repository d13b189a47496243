"""The values of an `Audio` column: stored as `{bytes, path}`, decoded as `{array, sampling_rate}`."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import soundfile

from ..audio import FULL_SCALE, resample
from ..audio import decode as decode_stored
from ..errors import DamageError, UsageError


class Decoded(dict[str, Any]):
    """Remembers its encoded form, so that audio that was only looked at need not be encoded again."""

    data = b""

    def is_unchanged(self) -> bool:
        if not self.data:
            return False
        fresh = decode(self.data, None, mono=np.ndim(self["array"]) == 1)
        return fresh["sampling_rate"] == self["sampling_rate"] and np.array_equal(fresh["array"], self["array"])


def decode(data: bytes, path: str | None, sampling_rate: int | None = None, mono: bool = True) -> Decoded:
    try:
        samples, rate = decode_stored(data, np.float32, mono)
    except DamageError as error:
        raise DamageError(f"{path or 'A value of an Audio column'}: {error}.") from None
    samples = samples[0] if samples.ndim > 1 and len(samples) == 1 else samples
    if sampling_rate and sampling_rate != rate:
        return Decoded(path=path, array=resample(samples.T, rate, sampling_rate).T, sampling_rate=sampling_rate)
    decoded = Decoded(path=path, array=samples, sampling_rate=rate)
    decoded.data = data
    return decoded


def encode(value: Any, subtype: str = "PCM_16") -> dict[str, Any]:
    """Takes all that an `Audio` column does. Samples become a WAV file of that `subtype`."""
    if isinstance(value, str | os.PathLike):
        return {"bytes": None, "path": os.fspath(value)}
    if isinstance(value, bytes | bytearray):
        return {"bytes": bytes(value), "path": None}
    if isinstance(value, Decoded) and value.is_unchanged():
        return {"bytes": value.data, "path": value.get("path")}
    if isinstance(value, Mapping) and value.get("array") is not None and value.get("sampling_rate") is not None:
        samples, out = np.asarray(value["array"]), io.BytesIO()
        samples = samples / np.float32(FULL_SCALE) if samples.dtype == np.int16 else samples.astype(np.float32)
        soundfile.write(out, samples.T, int(value["sampling_rate"]), subtype, format="WAV")
        return {"bytes": out.getvalue(), "path": None}
    if isinstance(value, Mapping) and "array" not in value and (value.get("bytes") is not None or value.get("path")):
        return {"bytes": value.get("bytes"), "path": value.get("path")}
    raise UsageError(f"{value!r:.80} is not audio: expected a path, bytes, or `array` with `sampling_rate`.")
