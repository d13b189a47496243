"""NIST SPHERE. libsndfile can decode it, but misreads or accepts several kinds of bad file."""

import io
from functools import cache

import numpy as np
import soundfile

from ...archives import File, check_size
from ...errors import DamageError
from ..recording import Form, Recording, check_length, held
from .chunks import JOINED
from .pcm import Pcm
from .sndfile import Sndfile

_MAGIC = b"NIST_1A"
_HEAD_SIZE = 1 << 16


@cache
def _mu_law_table() -> np.ndarray:
    """Looking telephone audio up in it is quicker than reading through libsndfile."""
    codes = io.BytesIO(bytes(range(256)))
    return soundfile.read(codes, dtype="int16", samplerate=8000, channels=1, format="RAW", subtype="ULAW")[0]


def open(file: File) -> Recording:
    text, end, _ = bytes(file.read(0, _HEAD_SIZE)).partition(b"end_head")
    lines = text.decode("latin-1").splitlines()
    fields = {parts[0]: parts[2].strip() for line in lines[2:] if len(parts := line.split(None, 2)) == 3}
    coding = fields.get("sample_coding", "")
    try:
        start, rate = int(lines[1]), int(float(fields["sample_rate"]))
        count, channels, width = (int(fields[name]) for name in ("sample_count", "channel_count", "sample_n_bytes"))
    except IndexError, KeyError, ValueError, OverflowError:
        end = b""
    if not end or min(start, rate, channels, width) <= 0 or count < 0:
        raise DamageError("the SPHERE header is broken or cut off")
    form, present, promised = Form(rate, channels, None), max(0, file.size - start), count * channels * width
    if "shorten" in coding:
        return _expand(file, start, form, count)
    if width == 1 and not coding:
        raise DamageError("the SPHERE header does not say how its 8-bit samples are coded (no sample_coding)")
    counts_all_channels = present == count * width  # as Switchboard's Release 1 does
    if present < promised and not counts_all_channels:
        raise DamageError(f"the header promises {promised} bytes of samples, but the file holds {present}")
    if any(present > size and file.read(start + size, len(_MAGIC)) == _MAGIC for size in (promised, count * width)):
        raise DamageError(JOINED)
    if coding in ("ulaw", "mu-law") and width == 1:
        return Pcm(file, form, start, present // channels, _mu_law_table())
    return Sndfile(file)


def _expand(file: File, start: int, form: Form, count: int) -> Recording:
    """Shorten has no way in but the start, so a call is decoded whole, once. FFmpeg lacks its mu-law."""
    from desphere_native import shorten_to_pcm  # type: ignore[import-untyped]

    check_size(max(file.size, 2 * count * form.channels))
    if _MAGIC in (stream := bytes(file.read(start))):
        raise DamageError(JOINED)
    try:
        channels, _, data = shorten_to_pcm(stream)
    except ValueError as error:
        raise DamageError(f"its shorten-compressed samples cannot be decoded ({error})") from None
    if channels != form.channels:
        raise DamageError(f"the header promises {form.channels} channels, but the samples have {channels}")
    if (frames := len(data) // (2 * channels)) * channels != count:
        check_length(count, min(frames, count))
    return Pcm(held(data, file.path), form, 0, frames)
