"""What libsndfile lacks or misreads, by PyAV. It is slow to import, so only what needs it does."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ...archives import File
from ...errors import DamageError
from ..recording import BLOCK, Form, Recording, check_length
from .reader import Reader

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

# Never a playlist, which would have FFmpeg open whatever files or addresses it names.
_DEMUXERS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
_MAX_JUMP = 0.25  # seconds between the end of one frame and the timestamp of the next
_MAX_DRIFT = 0.04  # seconds between sound and picture


class Ffmpeg(Recording):
    """The first audio track."""

    def __init__(self, file: File, promised: int = 0) -> None:
        """`promised` is the length, where a header has it exactly."""
        import av

        self.file, self._promised = file, promised
        reader = Reader(file, av.FFmpegError)
        with reader.errors(), _container(reader) as container:
            if not container.streams.audio:
                raise DamageError("it has no audio track")
            self.demuxer = container.format.name
            frame = next(_frames(container), None)  # a header can be wrong, as it is for HE-AAC
        if frame is None:
            raise DamageError("it cannot be decoded (no samples were found)")
        self.form = Form(frame.sample_rate, frame.layout.nb_channels, None)

    def blocks(self) -> Iterator[np.ndarray]:
        import av

        reader, count = Reader(self.file, av.FFmpegError), 0
        with reader.errors(), _container(reader) as container:
            frames = _in_step_with_video(container) if self.follows_video else _frames(container)
            for block in _blocks_of(frames, self.form):
                count += len(block)
                yield block
        if self._promised:
            check_length(self._promised, count)


def _blocks_of(frames: Iterable[AudioFrame], form: Form) -> Iterator[np.ndarray]:
    import av

    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:
            raise changed() from None
        if queue.samples >= BLOCK:
            yield _array(queue.read(BLOCK), form)
    while queue.samples:
        yield _array(queue.read(BLOCK, partial=True), form)


def _container(reader: Reader) -> InputContainer:
    import av

    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    return av.open(reader, "r", container_options=options)


def _frames(container: InputContainer) -> Iterator[AudioFrame]:
    stream, expected = container.streams.audio[0], None
    if stream.cctx is None:
        raise DamageError("it cannot be decoded (its audio is in an unknown coding)")
    stream.cctx.options = {"err_detect": "crccheck+explode"} if stream.cctx.name == "flac" else {}
    stream.cctx.thread_count = 1
    for frame in container.decode(stream):
        if (time := frame.time) is not None:
            if expected is not None and abs(time - expected) > _MAX_JUMP:
                raise DamageError(f"its audio jumps from {expected:.2f} s to {time:.2f} s: a part is lost or added")
            expected = time + frame.samples / frame.sample_rate
        yield frame


def _in_step_with_video(container: InputContainer) -> Iterator[AudioFrame]:
    """Silence stands for the track's delay, and for small gaps once they add up."""
    from av.filter import Graph

    frames, graph = _frames(container), Graph()
    starts = [each.start_time * each.time_base for each in container.streams.video if each.start_time is not None]
    if not starts or not (first := next(frames, None)):
        yield from frames
        return
    start = round(min(*starts, first.time or 0) * first.sample_rate)
    source = graph.add_abuffer(None, first.sample_rate, first.format, first.layout, time_base=first.time_base)
    aligner = graph.add("aresample", f"async=1:min_hard_comp={_MAX_DRIFT}:first_pts={start}")
    graph.link_nodes(source, aligner, graph.add("abuffersink")).configure()
    for frame in chain([first], frames, [None]):
        graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield graph.pull()  # type: ignore[misc]


def _array(frame: AudioFrame | None, form: Form) -> np.ndarray:
    assert frame
    if (frame.sample_rate, frame.layout.nb_channels) != form[:2]:
        raise changed()
    dtype = np.dtype(
        {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}[frame.format.packed.name]
    )
    if frame.format.is_planar:
        samples = np.stack([np.frombuffer(plane, dtype, frame.samples) for plane in frame.planes]).T
    else:
        samples = np.frombuffer(frame.planes[0], dtype, frame.samples * form.channels).reshape(-1, form.channels)
    if dtype in (np.int16, np.float32):
        return samples
    floats = samples.astype(np.float32)
    return floats if dtype.kind == "f" else floats / np.float32(2 ** (8 * dtype.itemsize - 1)) - (dtype.kind == "u")


def changed() -> DamageError:
    return DamageError("its rate or its channels change along the way, as where files were joined; list each by itself")
