"""From a recording to the encoded audio of its utterances: check, cut, resample and encode, or just copy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..archives import File, KeptFile, LooseFile, check_size
from ..errors import DamageError, DataError
from .codecs import AudioFormat, codec_of, codec_of_file
from .encoded import Encoded, encode
from .recording import FULL_SCALE, Form, Recording
from .samples import quantize, resample

MAX_OVERRUN = 0.5  # seconds by which a segment may pass the end of its recording, as in Kaldi
_HELD_SIZE = 64 << 20  # larger recordings are read as they are needed
_MAX_FRAMES = 1 << 30


@dataclass(frozen=True)
class Encoding:
    sampling_rate: int | None  # None keeps each recording's own
    audio_format: AudioFormat | None  # None only checks that each file can be used as it is

    def form_for(self, source: Form) -> Form:
        return Form(self.sampling_rate or source.rate)


class Segment(NamedTuple):
    """The part of a recording that one utterance takes."""

    utterance_id: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


class Audio(NamedTuple):
    data: bytes
    frames: int
    rate: int
    hash: int  # see `Encoded.hash`
    source_seconds: float
    note: str | None


def render(
    file: File, segments: Sequence[Segment], encoding: Encoding, data: bytes | None = None
) -> Iterator[Audio | DamageError]:
    """One result for each segment. `data` is the file's content, if the caller has it."""
    try:
        recording = _open(file if data is None else _held(file, data), segments, encoding)
    except DamageError as error:
        yield from [error] * len(segments)
        return
    for segment in segments:
        try:
            yield _render(file, recording, segment, encoding)
        except DamageError as error:
            yield error


def looks_ready(data: bytes | None, encoding: Encoding) -> bool:
    """Whether a whole recording is likely to be copied, not encoded."""
    with suppress(DamageError):
        if data and _is_copied(data, encoding):
            return (form := Encoded(data).form) == encoding.form_for(form)
    return False


def _is_copied(head: bytes, encoding: Encoding) -> bool:
    """A format that has one size for each length is written afresh, which costs no more and drops its tags."""
    codec = codec_of(head)
    return codec.name == encoding.audio_format and not codec.size(0, Form(1))


def _open(file: File, segments: Sequence[Segment], encoding: Encoding) -> Recording:
    if not file.size:
        file.read()  # a broken link says so
        raise DamageError("the file is empty")
    if not isinstance(file, KeptFile) and (file.size <= _HELD_SIZE or not file.is_seekable):
        check_size(file.size)
        file = _held(file, file.read())
    recording = (codec := codec_of_file(file)).open(file)
    if not isinstance(file, KeptFile) and any(_is_ready(recording, segment, encoding) for segment in segments):
        _check_frames(recording.frames)
        recording = codec.open(_held(file, file.read()))  # its utterance would take as much memory
    if recording.form.bits and isinstance(recording.file, KeptFile):
        _check_frames(recording.frames)
    recording.check()
    return recording


def _held(file: File, data: bytes) -> KeptFile:
    return KeptFile(file.path, len(data), data)


def _is_ready(recording: Recording, segment: Segment, encoding: Encoding) -> bool:
    """Whether the recording is this segment, in a form that needs no change."""
    rate, frames = recording.form.rate, recording.frames
    is_all = round(segment.start * rate) == 0 and (segment.end is None or round(segment.end * rate) == frames)
    return is_all and frames > 0 and not segment.channel and recording.form == encoding.form_for(recording.form)


def _render(file: File, recording: Recording, segment: Segment, encoding: Encoding) -> Audio:
    is_ready, form = _is_ready(recording, segment, encoding), encoding.form_for(recording.form)
    if encoding.audio_format is None:
        if not is_ready or not isinstance(file, LooseFile) or not codec_of_file(recording.file).write:
            raise DataError(
                f"{file.path}: cannot be read in place, since {segment.utterance_id} is not a whole, "
                "unpacked mono 16-bit WAV or FLAC file at the wanted rate. "
                "Leave out --in-place, or add --to webdataset."
            )
        return _copy(recording)._replace(data=b"")
    if is_ready and _is_copied(recording.file.read(0, 8), encoding):
        return _copy(recording)
    samples, note = _read(recording, segment)
    source_seconds = len(samples) / recording.form.rate
    if form.rate != recording.form.rate:
        samples = resample(samples, recording.form.rate, form.rate)
    if not len(samples):
        raise DamageError(f"it holds no samples for {segment.utterance_id}")
    data = encode(np.ascontiguousarray(quantize(samples)), form.rate, encoding.audio_format)
    digest = int.from_bytes(recording.md5()[:8]) if is_ready and not _is_copied(data, encoding) else Encoded(data).hash
    return Audio(data, len(samples), form.rate, digest, source_seconds, note or recording.note)


def _copy(recording: Recording) -> Audio:
    data, frames, rate = recording.file.read(), recording.frames, recording.form.rate
    return Audio(data, frames, rate, Encoded(data).hash, frames / rate, None)


def _read(recording: Recording, segment: Segment) -> tuple[np.ndarray, str | None]:
    """Mono samples on the 16-bit scale: int16 where that is exact, or else float32."""
    rate, channels, _ = recording.form
    if (segment.channel or 0) >= channels:
        raise DamageError(f"channel {segment.channel} is wanted (counting from 0), but it has only {channels}")
    first, last, note = _span(segment, rate, recording.frames)
    _check_frames((last - first) * channels)
    block = recording.read(first, last, segment.channel)
    samples = block.mean(axis=1, dtype=np.float32) if block.shape[1] > 1 else block[:, 0]
    if block.dtype == np.int16:
        return samples, note
    if not np.isfinite(samples).all():
        raise DamageError("some of its samples are not numbers")
    return samples * np.float32(FULL_SCALE), note


def _span(segment: Segment, rate: int, frames: int) -> tuple[int, int, str | None]:
    first = min(round(segment.start * rate), frames)
    last = frames if segment.end is None else round(segment.end * rate)
    if last - frames > MAX_OVERRUN * rate:
        raise DamageError(
            f"{segment.utterance_id} ends at {last / rate:.2f} s, but the audio ends at {frames / rate:.2f} s"
        )
    return first, max(first, min(last, frames)), "segments clipped to the end of their audio" if last > frames else None


def _check_frames(frames: int) -> None:
    if frames > _MAX_FRAMES:
        raise DamageError(f"its header is broken, or it passes the limit of {_MAX_FRAMES} samples for one utterance")
