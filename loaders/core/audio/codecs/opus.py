"""Opus in Ogg."""

import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from ...archives import File
from ...errors import DamageError
from ..recording import Form, Recording
from . import libopus, ogg
from .ffmpeg import Ffmpeg
from .sndfile import Sndfile

RATES = (8000, 12000, 16000, 24000, 48000)
_OPTIONS = {"compression_level": "5"}  # the complexity: recognised as well as 10, and four times as fast
_HEAD = struct.Struct("<36xBBHIhB")  # from the start of the file
_WALKED_ONCE = 1 << 20  # bytes, up to which a file's packets are held from its check until it is decoded

type _Pages = Iterable[tuple[int, list[bytes]]]


class Opus(Recording):
    """Mono or stereo. Unlike FFmpeg, it gives the rate that it was made from."""

    frames: int

    def __init__(self, file: File, end: int, pages: _Pages | None) -> None:
        self._pages = pages
        _, channels, delay, made_from, gain, _ = _HEAD.unpack(file.read(0, _HEAD.size))
        rate = next((each for each in RATES if each >= made_from > 0), libopus.RATE)
        self.file, self.form, self._gain = file, Form(rate, channels, None), np.float32(10 ** (gain / 256 / 20))
        self._delay, self.frames = delay * rate // libopus.RATE, max(0, end - delay) * rate // libopus.RATE

    def blocks(self) -> Iterator[np.ndarray]:
        position, pages = -self._delay, self._pages or _audio(self.file)
        for block in libopus.decode(chain.from_iterable(packets for _, packets in pages), self.form):
            wanted = block[max(0, -position) : max(0, self.frames - position)]
            yield wanted if self._gain == 1 else wanted * self._gain
            position += len(block)

    def survey(self) -> tuple[int, bool]:
        return self.frames, False


class _Surround(Sndfile):
    def survey(self) -> tuple[int, bool]:
        return self.frames, False


def open(file: File) -> Recording:
    """Recorders and remuxers can get the pages' positions wrong. FFmpeg needs none."""
    pages = [*_audio(file)] if file.size < _WALKED_ONCE else None
    if not (end := _checked_end(pages or _audio(file))):
        return Ffmpeg(file)
    version, channels, *_, family = _HEAD.unpack(file.read(0, _HEAD.size))
    if version < 16 and channels in (1, 2) and not family:
        return Opus(file, end, pages)
    with suppress(DamageError):
        return _Surround(file)
    return Ffmpeg(file)


def _audio(file: File) -> _Pages:
    """As `ogg.packets`, without the two headers and any that are empty."""
    headers = 2
    for position, packets in ogg.packets(file):
        yield position, [*filter(None, packets[headers:])]
        headers = max(0, headers - len(packets))


def _checked_end(pages: _Pages) -> int | None:
    """The last page's position, if all agree with the packets. It alone may fall short, by the encoder's padding."""
    are_right, total, spare = True, 0, 0
    for position, packets in pages:
        total += libopus.length(packets)
        if position != -1:  # as where no packet ends
            are_right, spare = are_right and not spare, total - position
    return total - spare if are_right and 0 <= spare <= min(total, libopus.LONGEST_PACKET) else None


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
