"""From a recording to the stored audio of its utterances: cut and encoded, or just checked and copied."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress

from msgspec import Struct
from msgspec.structs import replace

from ..archives import File, KeptFile, LooseFile, Spill, ZipMember, check_size
from ..errors import DamageError, DataError
from ..storage import temporary_file
from .codecs import OTHER, Codec, behind_tags, codec_of, flac, open_file, pcm
from .cutting import cut
from .options import KEEP, Encoding
from .processing import Processor
from .recording import Recording, held
from .remarks import Remark
from .segment import LISTED_SLACK, Segment
from .stored import audio_hash

_HELD_SIZE = 64 << 20  # larger recordings are read as they are needed


class Audio(Struct, frozen=True, gc=False):
    data: bytes
    codec: str
    frames: int
    rate: int
    hash: int  # see `audio_hash`
    source_seconds: float
    remarks: Remark
    channels: int
    gain: float = 0.0  # in dB


type Result = Audio | DamageError


def render(
    file: File, segments: Sequence[Segment], encoding: Encoding, content: File | None = None
) -> Iterator[Result]:
    """One result for each segment, in their order. `content` is a copy of the file, if the caller has one."""
    if not segments:
        return
    content = content or file
    try:
        content = _hold(content) if _is_held(file, content) or not encoding.codec else _seekable(content)
        codec, recording = _open(content, segments[0].raw_rate)
        recording.follows_video = segments[0].follows_video and bool(encoding.codec)  # what is kept is not moved
        if any(segment.may_be_cut for segment in segments):
            rate, channels, _ = recording.form
            seconds = (recording.frames or recording.survey()[0]) / rate
            segments = [each.within(seconds, channels) if each.may_be_cut else each for each in segments]
        is_copied = _is_copied(codec, recording, segments, encoding)
        if is_copied and not isinstance(content, KeptFile):
            recording = codec.open(content := _hold(content))
        recording.check()
    except DamageError as error:
        yield from [error] * len(segments)
        return
    if is_copied:
        for segment in segments:
            yield _copy(file, content.read(), codec, recording, segment, encoding)
    else:
        results = ((number, _encode(each, recording, encoding)) for number, each in cut(recording, segments, encoding))
        yield from _in_order(results) if len(segments) > 1 else (next(results)[1],)


def looks_ready(content: File | None, encoding: Encoding) -> bool:
    """Whether a whole recording is likely to be copied, not encoded."""
    with suppress(DamageError):
        if content and codec_of(content.read(0, 64)) is encoding.codec:
            return _is_copied(*open_file(content), [Segment("")], encoding)
    return encoding.audio_format == KEEP


def _open(file: File, raw_rate: int | None) -> tuple[Codec, Recording]:
    if not file.size:
        raise DamageError("the file is empty")
    codec, recording = (OTHER, pcm.open(file, raw_rate)) if pcm.is_headerless(file) else open_file(file)
    if recording.form.rate <= 0 or recording.form.channels <= 0:
        raise DamageError("its header gives no sampling rate, or no channels")
    return codec, recording


def _is_held(file: File, content: File) -> bool:
    """A copy on disk stays there, unless it is FLAC, which is checked and decoded best in memory."""
    if file.size > _HELD_SIZE or content is file or isinstance(content, KeptFile):
        return file.size <= _HELD_SIZE
    return content.read(behind_tags(content), 4) == flac.MAGIC


def _seekable(file: File) -> File:
    if isinstance(file, ZipMember):
        check_size(file.size)
        return Spill(file.chunks(), file.path)
    return file if file.is_seekable else _hold(file)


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
    if codec is not (wanted := encoding.codec) or codec.size:
        return wanted is None
    return all(_is_ready(recording, segment, encoding) for segment in segments)


def _copy(file: File, data: bytes, codec: Codec, recording: Recording, segment: Segment, encoding: Encoding) -> Result:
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
        if not frames:
            raise segment.empty_error()
        remarks = Remark.SILENT if is_silent else recording.remarks
        if segment.overruns(frames, rate):
            remarks |= Remark.CLIPPED_TO_END
        digest = audio_hash(recording, data)
    except DamageError as error:
        return error
    is_cut = round(segment.start * rate) or (segment.end is not None and segment.end < frames / rate - LISTED_SLACK)
    if is_cut or not _has_all_channels(recording, segment) or codec is OTHER:
        cause = "is in no format that shards can hold" if codec is OTHER else "is only a part of it"
        raise DataError(
            f"{file.path}: cannot be kept as it is, since {segment.utterance_id} {cause}. Use --audio flac or opus."
        )
    if is_in_place:
        data, codec = b"", OTHER  # so a split may mix them
    return Audio(data, codec.name, frames, rate, digest, frames / rate, remarks, channels)


def _encode(processor: Processor | DamageError, recording: Recording, encoding: Encoding) -> Result:
    if isinstance(processor, DamageError):
        return processor
    codec, (rate, channels, _) = encoding.codec, processor.form
    assert codec
    if channels > codec.most_channels:
        raise DataError(
            f"{recording.file.path}: has {channels} channels, and {codec.name} holds at most {codec.most_channels}. "
            "Use --audio wav."
        )
    try:
        samples, gain = processor.finish()
        data = codec.encode(samples, processor.form, int(encoding.bitrate or 0))
        is_unchanged = codec.size and _is_ready(recording, processor.segment, encoding)  # so a FLAC's hash holds
        digest = audio_hash(recording if is_unchanged else codec.open(held(data)), data)
    except DamageError as error:
        return error
    seconds = processor.source_frames / recording.form.rate
    return Audio(data, codec.name, len(samples), rate, digest, seconds, processor.remarks, channels, gain)


def _in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """Audio that comes before its turn waits on disk, since there can be hours of it."""
    early: dict[int, tuple[Result, int, int]] = {}
    turn, parked = 0, None
    with ExitStack() as stack:
        for number, result in results:
            start = size = 0
            if number != turn and isinstance(result, Audio):
                parked = parked or stack.enter_context(temporary_file())
                start, size = parked.seek(0, 2), parked.write(result.data)
                result = replace(result, data=b"")
            early[number] = result, start, size
            while turn in early:
                result, start, size = early.pop(turn)
                if parked and size and isinstance(result, Audio):
                    parked.seek(start)
                    result = replace(result, data=parked.read(size))
                turn += 1
                yield result
