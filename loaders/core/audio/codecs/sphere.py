"""NIST SPHERE. libsndfile can decode it, but misreads or accepts several kinds of bad file."""

import io
from functools import cache

import numpy as np
import soundfile

from ...archives import File
from ...errors import DamageError
from ..recording import HEAD_SIZE, Form, Recording
from .pcm import Pcm
from .sndfile import Sndfile

MAGIC = b"NIST_1A"


@cache
def _mu_law_table() -> np.ndarray:
    """Looking telephone audio up in it is quicker than reading through libsndfile."""
    codes = io.BytesIO(bytes(range(256)))
    return soundfile.read(codes, dtype="int16", samplerate=8000, channels=1, format="RAW", subtype="ULAW")[0]


def open(file: File) -> Recording:
    text, end, _ = bytes(file.read(0, HEAD_SIZE)).partition(b"end_head")
    lines = text.decode("latin-1").splitlines()
    fields = {parts[0]: parts[2].strip() for line in lines[2:] if len(parts := line.split(None, 2)) == 3}
    coding = fields.get("sample_coding", "")
    if "shorten" in coding:
        raise DamageError("the samples are shorten-compressed; expand the file with `sph2pipe -f sph IN OUT`")
    try:
        present = file.size - int(lines[1])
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
    is_mu_law = coding in ("ulaw", "mu-law") and width == 1
    if is_mu_law and channels > 0 and rate.isdigit() and int(rate) and 0 < present <= file.size:
        return Pcm(file, Form(int(rate), channels, None), present // channels, file.size - present, _mu_law_table())
    return Sndfile(file)
