"""What a listing says of one sample."""

from typing import NamedTuple

import msgspec

from ..core.audio import Encoded, codec_of
from ..core.corpus.columns import Fields
from ..core.errors import DamageError
from ..core.format import checksum
from ..core.format.foreign import Read, TarSample, audio_fields, fields_of


class ListedAudio(NamedTuple):
    field: str
    offset: int
    size: int
    # Only where it was measured:
    frames: int = 0
    rate: int = 0
    channels: int = 0
    codec: str = ""
    hash: int = 0


class ListedSample(msgspec.Struct, array_like=True):
    key: str | None  # None for the damage that has ended the pass
    offset: int = 0
    size: int = 0
    checksum: int = 0
    audio: list[ListedAudio] = []
    fields: Fields = {}
    damage: str | None = None


def listed_sample(sample: TarSample, read: Read, named: tuple[str | None, str | None], measures: bool) -> ListedSample:
    members = sample.by_field()
    audio = [ListedAudio(name, members[name].offset, members[name].size) for name in audio_fields(members, *named)]
    listed = ListedSample(sample.key, sample.offset, sample.size, 0, audio, fields_of(members, read))
    if measures:
        data = memoryview(read(sample.offset, sample.size))
        listed.checksum = checksum(data)
        listed.audio = [_measured(each, data[each.offset - sample.offset :][: each.size]) for each in audio]
    return listed


def _measured(audio: ListedAudio, data: memoryview) -> ListedAudio:
    """The hash is of its bytes, since the usual one, an MD5, would take longer than all the rest."""
    (encoded := Encoded(data)).check()
    if encoded.frames <= 0 or encoded.rate <= 0:
        raise DamageError(f"its {audio.field} holds no samples")
    return ListedAudio(*audio[:3], encoded.frames, encoded.rate, encoded.channels, codec_of(data).name, checksum(data))
