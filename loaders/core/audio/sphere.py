"""NIST SPHERE. libsndfile can decode it, but misreads or accepts several kinds of bad file."""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile

from ..errors import DamageError

MAGIC = b"NIST_1A"


class MuLaw(NamedTuple):
    """Telephone audio, which is quicker to look up in a table than to read through libsndfile."""

    rate: int
    channels: int
    start: int

    def codes(self, data: bytes) -> np.ndarray:
        frames = (len(data) - self.start) // self.channels
        return np.frombuffer(data, np.uint8, frames * self.channels, self.start).reshape(frames, self.channels)


@cache
def mu_law_table() -> np.ndarray:
    codes = io.BytesIO(bytes(range(256)))
    return soundfile.read(codes, dtype="int16", samplerate=8000, channels=1, format="RAW", subtype="ULAW")[0]


def check(head: bytes, file_size: int) -> MuLaw | None:
    text, end, _ = head.partition(b"end_head")
    lines = text.decode("latin-1").splitlines()
    fields = {parts[0]: parts[2].strip() for line in lines[2:] if len(parts := line.split(None, 2)) == 3}
    coding = fields.get("sample_coding", "")
    if "shorten" in coding:
        raise DamageError("the samples are shorten-compressed; expand the file with `sph2pipe -f sph IN OUT`")
    try:
        present = file_size - int(lines[1])
        count, channels, width = (int(fields[name]) for name in ("sample_count", "channel_count", "sample_n_bytes"))
    except IndexError, KeyError, ValueError:
        end = b""
    if not end:
        raise DamageError("the SPHERE header is broken or cut off")
    if width == 1 and not coding:
        raise DamageError("the SPHERE header does not say how its 8-bit samples are coded (no sample_coding)")
    counts_all_channels = present == count * width  # as Switchboard's Release 1 does
    if present < count * channels * width and not counts_all_channels:
        raise DamageError(
            f"the header promises {count * channels * width} bytes of samples, but the file holds {max(present, 0)}"
        )
    rate = fields.get("sample_rate", "")
    if coding in ("ulaw", "mu-law") and width == 1 and channels > 0 and rate.isdigit() and int(rate) and present > 0:
        return MuLaw(int(rate), channels, file_size - present) if present <= file_size else None
    return None
