"""Opus in Ogg."""

import io
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ...archives import File
from ...errors import DamageError
from ..recording import Form, Recording
from .ffmpeg import Ffmpeg
from .ogg import Page, pages
from .sndfile import Sndfile

RATES = (8000, 12000, 16000, 24000, 48000)
_OPTIONS = {"compression_level": "5"}  # the complexity: recognised as well as 10, and four times as fast
_FRAME_SIZES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4  # at 48 kHz, by configuration
_LONGEST_PACKET = 5760


class _Counted(Sndfile):
    """Its length has been checked against its packets. Unlike FFmpeg, libsndfile gives the rate it was made from."""

    def survey(self) -> tuple[int, bool]:
        return self.frames, False


def open(file: File) -> Recording:
    """libsndfile believes the pages' positions, which recorders and remuxers can get wrong. FFmpeg needs none."""
    if _positions_are_right(pages(file)):
        with suppress(DamageError):
            return _Counted(file)
    return Ffmpeg(file)


def _positions_are_right(pages: Iterable[Page]) -> bool:
    """A packet's first bytes give its length. Only the last page may fall short, which drops the encoder's padding."""
    are_right, total, spare, is_continued = True, 0, 0, False
    for position, lacing, body in pages:
        start = 0
        for size in lacing:
            if not is_continued:
                code = body[start] if size else 0
                samples = _FRAME_SIZES[code >> 3] * (1, 2, 2, size > 1 and body[start + 1] & 63)[code & 3]
            if not (is_continued := size == 255):
                total += samples
            start += size
        if not position:  # the headers
            total = 0
        elif position != -1:  # as where no packet ends
            are_right, spare = are_right and not spare, total - position
    return are_right and total > 0 and 0 <= spare <= _LONGEST_PACKET


def write(samples: np.ndarray, form: Form, bitrate: int) -> bytes:
    """libsndfile's encoder cannot be told its complexity, and draws a serial number at random."""
    import av

    layout = {1: "mono", 2: "stereo"}.get(form.channels, f"{form.channels} channels")
    apart = {"mapping_family": "255"} if form.channels > 2 else {}  # they are microphones, not a cinema's speakers
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "s16", layout)
    frame.sample_rate, frame.pts = form.rate, 0
    out = io.BytesIO()
    with av.open(out, "w", "ogg", container_options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libopus", form.rate, _OPTIONS | apart, layout=layout, format="s16")
        stream.cctx.bit_rate = bitrate * form.channels
        container.mux(stream.encode(frame) + stream.encode(None))
    return out.getvalue()
