"""From a recording to the encoded audio of its utterances: check, cut, resample and encode, or just copy."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soundfile

from ..archives import File, LooseFile, check_size
from ..errors import DamageError, DataError
from . import codec, flac, sphere, wav

MAX_OVERRUN = 0.5  # seconds by which a segment may pass the end of its recording, as in Kaldi
_RAW_RATE = 16000  # headerless `.pcm` is KsponSpeech's form: mono, 16 bits, little-endian
_HELD_SIZE = 64 << 20  # larger recordings are read as they are needed
_HEAD_SIZE = 1 << 16
_MAX_FRAMES = 1 << 30


@dataclass(frozen=True)
class Encoding:
    sampling_rate: int | None  # None keeps each recording's own
    audio_format: codec.AudioFormat | None  # None only checks that each file can be used as it is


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
    hash: int  # the first half of the MD5 of the samples, which FLAC's header gives for free
    source_seconds: float
    note: str | None


def render(
    file: File, segments: Sequence[Segment], encoding: Encoding, data: bytes | None = None
) -> Iterator[Audio | DamageError]:
    """One result for each segment. `data` is the file's content, if the caller has it."""
    try:
        recording = _Recording(file, data, segments, encoding)
    except DamageError as error:
        yield from [error] * len(segments)
        return
    for segment in segments:
        try:
            yield recording.render(segment, encoding)
        except DamageError as error:
            yield error
        except soundfile.SoundFileError as error:
            yield DamageError(f"it cannot be decoded ({getattr(error, 'error_string', error).rstrip('.')})")


def looks_ready(data: bytes | None, encoding: Encoding) -> bool:
    """Whether a whole recording is likely to be copied, not encoded."""
    with suppress(DamageError):
        if data and data.startswith(flac.MAGIC) and encoding.audio_format == "flac":
            return (info := flac.stream_info(data)).is_plain and encoding.sampling_rate in (None, info.rate)
    return False


class _Recording:
    def __init__(self, file: File, data: bytes | None, segments: Sequence[Segment], encoding: Encoding) -> None:
        if data is None and (file.size <= _HELD_SIZE or not file.is_seekable or _is_raw(file)):
            check_size(file.size)
            data = file.read()
        head = file.read(0, _HEAD_SIZE) if data is None else data
        form = _plain_form(head, file.size) if data is None else None
        if form and any(_is_whole(segment, encoding.sampling_rate, *form) for segment in segments):
            _check_frames(form[0])
            head = data = file.read()  # its utterance would take as much memory
        self._file, self._data = file, data
        self._stream: _Stream | None = None
        self._note: str | None = None
        self._info: flac.StreamInfo | None = None
        self._samples: np.ndarray | None = None  # all of them, where they need no general decoder
        self._mu_law: np.ndarray | None = None  # frames x channels
        self._plain_frames = 0  # set for mono 16-bit WAV and FLAC
        self._sound: soundfile.SoundFile | None = None
        if not head:
            raise DamageError("the file is empty")
        if _is_raw(file):
            self._samples, self._rate = np.frombuffer(head, "<i2", len(head) // 2), _RAW_RATE
            self._note = "files whose spare last byte was dropped" if len(head) % 2 else None
        elif head.startswith(sphere.MAGIC):
            if (mu_law := sphere.check(head[:_HEAD_SIZE], file.size)) and data:
                self._mu_law, self._rate = mu_law.codes(data), mu_law.rate
        elif head.startswith(wav.MAGIC):
            layout = wav.layout(head, file.size)
            if layout and layout.is_plain and data:
                self._samples, self._rate = np.frombuffer(data, "<i2", layout.size // 2, layout.start), layout.rate
                self._plain_frames = len(self._samples)
        elif head.startswith(flac.MAGIC) and data and (info := flac.stream_info(head)).is_plain:
            _check_frames(info.frames)
            flac.check(data, info)
            self._info, self._rate, self._plain_frames = info, info.rate, info.frames

    def render(self, segment: Segment, encoding: Encoding) -> Audio:
        is_ready = self._plain_frames and _is_whole(segment, encoding.sampling_rate, self._plain_frames, self._rate)
        if encoding.audio_format is None:
            if not is_ready or not isinstance(self._file, LooseFile):
                raise DataError(
                    f"{self._file.path}: cannot be read in place, since {segment.utterance_id} is not a whole, "
                    "unpacked mono 16-bit WAV or FLAC file at the wanted rate. "
                    "Leave out --in-place, or add --to webdataset."
                )
            return self._copy()._replace(data=b"")
        if is_ready and self._info and encoding.audio_format == "flac":
            return self._copy()
        try:
            samples, note = self._read(segment)
        finally:
            if self._stream and self._stream.error:
                raise self._stream.error
        source_seconds, rate = len(samples) / self._rate, encoding.sampling_rate or self._rate
        if rate != self._rate:
            samples = codec.resample(samples, self._rate, rate)
        if not len(samples):
            raise DamageError(f"it holds no samples for {segment.utterance_id}")
        samples = np.ascontiguousarray(codec.quantize(samples))
        data = codec.encode(samples, rate, encoding.audio_format)
        digest = sample_hash(self._data if is_ready else data, samples)
        return Audio(data, len(samples), rate, digest, source_seconds, note or self._note)

    def _copy(self) -> Audio:
        assert self._data
        frames = self._plain_frames
        return Audio(self._data, frames, self._rate, sample_hash(self._data, self._samples), frames / self._rate, None)

    def _read(self, segment: Segment) -> tuple[np.ndarray, str | None]:
        """Mono samples on the 16-bit scale: int16 where that is exact, or else float32."""
        if self._samples is None and self._info and self._data:
            self._samples = codec.decode(self._data)[0]
        if self._samples is not None:
            _check_channel(segment, 1)
            first, last, note = _span(segment, self._rate, len(self._samples))
            return self._samples[first:last], note
        if self._mu_law is not None and segment.channel is not None:
            _check_channel(segment, self._mu_law.shape[1])
            first, last, note = _span(segment, self._rate, len(self._mu_law))
            return sphere.mu_law_table().take(self._mu_law[first:last, segment.channel], mode="wrap"), note
        if self._sound is None:
            self._stream = _Stream(self._file) if self._data is None else None
            self._sound = soundfile.SoundFile(self._stream or io.BytesIO(self._data or b""))
        sound, self._rate = self._sound, self._sound.samplerate
        _check_channel(segment, sound.channels)
        first, last, note = _span(segment, sound.samplerate, sound.frames)
        _check_frames((last - first) * sound.channels)
        is_exact = sound.subtype in ("PCM_16", "ULAW", "ALAW")
        if first != sound.tell():
            sound.seek(first)
        block = sound.read(last - first, "int16" if is_exact else "float32", always_2d=True)
        if len(block) < last - first and sound.format != "MP3":  # an MP3's length can be an estimate
            raise DamageError(f"the header promises {sound.frames} samples, but only {first + len(block)} can be read")
        is_mixed = segment.channel is None and sound.channels > 1
        samples = block.mean(axis=1, dtype=np.float32) if is_mixed else block[:, segment.channel or 0]
        if not is_exact and not np.isfinite(samples).all():
            raise DamageError("some of its samples are not numbers")
        return samples if is_exact else samples * np.float32(codec.FULL_SCALE), note


class _Stream:
    """libsndfile takes an error in reading for the end of the file, so it is kept to be raised afterwards."""

    def __init__(self, file: File) -> None:
        self._reader = file.open()
        self.seek, self.tell = self._reader.seek, self._reader.tell
        self.error: BaseException | None = None

    def readinto(self, buffer: memoryview) -> int:
        try:
            return 0 if self.error else self._reader.readinto(buffer)
        except BaseException as error:
            self.error = error
            return 0


def _plain_form(head: bytes, size: int) -> tuple[int, int] | None:
    """The frames and the rate of mono 16-bit WAV or FLAC."""
    if head.startswith(flac.MAGIC) and (info := flac.stream_info(head)).is_plain:
        return info.frames, info.rate
    if head.startswith(wav.MAGIC) and (layout := wav.layout(head, size)) and layout.is_plain:
        return layout.size // 2, layout.rate
    return None


def _is_whole(segment: Segment, wanted_rate: int | None, frames: int, rate: int) -> bool:
    """Whether a plain file is this segment, in a form that needs no change."""
    is_all = round(segment.start * rate) == 0 and (segment.end is None or round(segment.end * rate) == frames)
    return is_all and not segment.channel and wanted_rate in (None, rate)


def _span(segment: Segment, rate: int, frames: int) -> tuple[int, int, str | None]:
    first = min(round(segment.start * rate), frames)
    last = frames if segment.end is None else round(segment.end * rate)
    if last - frames > MAX_OVERRUN * rate:
        raise DamageError(
            f"{segment.utterance_id} ends at {last / rate:.2f} s, but the audio ends at {frames / rate:.2f} s"
        )
    return first, max(first, min(last, frames)), "segments clipped to the end of their audio" if last > frames else None


def sample_hash(data: bytes | None, samples: np.ndarray | None) -> int:
    """Of the samples that `data` holds."""
    if not (data and data.startswith(flac.MAGIC) and any(md5 := flac.stream_info(data).md5)):
        md5 = hashlib.md5((codec.decode(data or b"")[0] if samples is None else samples).data).digest()
    return int.from_bytes(md5[:8])


def _is_raw(file: File) -> bool:
    return file.path[-4:].lower() == ".pcm"


def _check_channel(segment: Segment, channels: int) -> None:
    if (segment.channel or 0) >= channels:
        raise DamageError(f"channel {segment.channel} is wanted (counting from 0), but it has only {channels}")


def _check_frames(frames: int) -> None:
    if frames > _MAX_FRAMES:
        raise DamageError(f"its header is broken, or it passes the limit of {_MAX_FRAMES} samples for one utterance")
