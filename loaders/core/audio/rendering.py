"""From a recording to the stored audio of its utterances: cut and encoded, or just checked and copied."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import NamedTuple

from ..archives import File, KeptFile, LooseFile, check_size
from ..errors import DamageError, DataError
from .codecs import OTHER, Codec, codec_of, codec_of_file, pcm
from .cut import Cut, Segment
from .cutting import take
from .encoded import Encoded
from .encoding import KEEP, Encoding
from .recording import Recording, held
from .remarks import Remark

_HELD_SIZE = 64 << 20  # larger recordings are read as they are needed
_KEPT_SLACK = 0.1  # seconds by which a listed duration may fall short, being rounded or another decoder's


class Audio(NamedTuple):
    data: bytes
    frames: int
    rate: int
    hash: int  # see `Encoded.hash`
    source_seconds: float
    remarks: Remark
    channels: int
    gain: float = 0.0  # in dB

    @property
    def note(self) -> str | None:
        """Goes with its last caller."""
        return next((remark.topic for remark in self.remarks & (Remark.CLIPPED_TO_END | Remark.SPARE_BYTE)), None)


type Result = Audio | DamageError


def render(file: File, segments: Sequence[Segment], encoding: Encoding, data: bytes | None = None) -> Iterator[Result]:
    """One result for each segment, in their order. `data` is the file's content, if the caller has it."""
    if not segments:
        return
    try:
        codec, recording = _open(file if data is None else held(data, file.path), segments, encoding)
    except DamageError as error:
        yield from [error] * len(segments)
        return
    if not encoding.codec or _is_copied(codec, recording, segments, encoding):
        yield from (_copy(file, codec, recording, segment, encoding) for segment in segments)
    else:
        cuts = take(recording, segments, encoding)
        yield from _in_order((number, _encode(cut, codec, recording, encoding)) for number, cut in cuts)


def shared_gain(sides: Iterable[Audio]) -> float:
    """The `Segment.gain` for all sides of a pair: the loudest meets the target, and none is clipped."""
    return min((side.gain for side in sides if Remark.SILENT not in side.remarks), default=0.0)


def looks_ready(data: bytes | None, encoding: Encoding) -> bool:
    """Whether a whole recording is likely to be copied, not encoded."""
    with suppress(DamageError):
        if data and (codec := codec_of(data)) is encoding.codec:
            return _is_copied(codec, codec.open(held(data)), [Segment("")], encoding)
    return encoding.audio_format == KEEP


def _open(file: File, segments: Sequence[Segment], encoding: Encoding) -> tuple[Codec, Recording]:
    if file.size <= _HELD_SIZE or not file.is_seekable or not encoding.codec:
        file = _hold(file)
    if not file.size:
        raise DamageError("the file is empty")
    if pcm.is_headerless(file):
        return OTHER, pcm.open(file, segments[0].raw_rate)
    recording = (codec := codec_of_file(file)).open(file)
    if not isinstance(file, KeptFile) and _is_copied(codec, recording, segments, encoding):
        recording = codec.open(_hold(file))
    if recording.form.rate <= 0 or recording.form.channels <= 0:
        raise DamageError("its header gives no sampling rate, or no channels")
    recording.check()
    return codec, recording


def _hold(file: File) -> KeptFile:
    if isinstance(file, KeptFile):
        return file
    check_size(file.size)
    return held(file.read(), file.path)


def _is_ready(recording: Recording, segment: Segment, encoding: Encoding) -> bool:
    """Whether the recording is this segment, in a form that needs no change."""
    form = recording.form
    if form != encoding.form_for(form) or encoding.normalize or segment.gain or round(segment.start * form.rate):
        return False
    is_all = segment.end is None or round(segment.end * form.rate) == recording.frames
    return is_all and _has_all_channels(recording, segment)


def _has_all_channels(recording: Recording, segment: Segment) -> bool:
    return segment.channel is None or (segment.channel, recording.form.channels) == (0, 1)


def _is_copied(codec: Codec, recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> bool:
    """A format whose size follows from its length is written afresh, so that no tag adds to it."""
    return codec is encoding.codec and not codec.size and all(_is_ready(recording, s, encoding) for s in segments)


def _copy(file: File, codec: Codec, recording: Recording, segment: Segment, encoding: Encoding) -> Result:
    rate, channels, _ = recording.form
    is_in_place = encoding.audio_format is None
    if is_in_place and not (isinstance(file, LooseFile) and codec.write and _is_ready(recording, segment, encoding)):
        raise DataError(
            f"{file.path}: cannot be read in place, since {segment.utterance_id} is not a whole, unpacked "
            f"{'' if encoding.channels == KEEP else 'mono '}{encoding.bits}-bit WAV or FLAC file at the wanted rate. "
            "Leave out --in-place, or add --to webdataset."
        )
    try:
        frames, is_silent = recording.survey()
        remarks = segment.overrun(frames, rate) | (Remark.SILENT if is_silent else 0)
        if not frames:
            raise DamageError(f"it holds no samples for {segment.utterance_id}")
        digest = int.from_bytes(recording.md5()[:8])
    except DamageError as error:
        return error
    is_cut = round(segment.start * rate) or (segment.end is not None and segment.end < frames / rate - _KEPT_SLACK)
    if is_cut or not _has_all_channels(recording, segment) or codec is OTHER:
        cause = "is in no format that shards can hold" if codec is OTHER else "is only a part of it"
        raise DataError(
            f"{file.path}: cannot be kept as it is, since {segment.utterance_id} {cause}. Use --audio flac or opus."
        )
    data = b"" if is_in_place else recording.file.read()
    return Audio(data, frames, rate, digest, frames / rate, remarks, channels)


def _encode(cut: Cut | DamageError, source: Codec, recording: Recording, encoding: Encoding) -> Result:
    if isinstance(cut, DamageError):
        return cut
    codec, (rate, channels, _) = encoding.codec, cut.form
    assert codec
    if channels > codec.most_channels:
        raise DataError(
            f"{recording.file.path}: has {channels} channels, and {codec.name} holds at most {codec.most_channels}. "
            "Use --audio wav."
        )
    try:
        samples, gain = cut.finish()
        data = codec.encode(samples, cut.form, int(encoding.bitrate or 0))
        has_hash = codec.size and not source.size and _is_ready(recording, cut.segment, encoding)
        digest = int.from_bytes(recording.md5()[:8]) if has_hash else Encoded(data).hash
    except DamageError as error:
        return error
    remarks = cut.remarks | recording.remarks
    return Audio(data, len(samples), rate, digest, cut.source_frames / recording.form.rate, remarks, channels, gain)


def _in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """Audio that comes before its turn waits on disk, since there can be hours of it."""
    early: dict[int, tuple[Result, int, int]] = {}
    turn, parked = 0, None
    with ExitStack() as stack:
        for number, result in results:
            start = size = 0
            if number != turn and isinstance(result, Audio):
                parked = parked or stack.enter_context(TemporaryFile())
                start, size = parked.seek(0, 2), parked.write(result.data)
                result = result._replace(data=b"")
            early[number] = result, start, size
            while turn in early:
                result, start, size = early.pop(turn)
                if parked and size and isinstance(result, Audio):
                    parked.seek(start)
                    result = result._replace(data=parked.read(size))
                turn += 1
                yield result
