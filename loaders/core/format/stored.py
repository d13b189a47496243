"""The audio in a shard, as files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..archives import Extent, File, LooseFile
from ..errors import DamageError
from .read import is_intact
from .sample import audio_offsets
from .table import CHECKSUM, OFFSET, SIZE, offset_column, size_column


@dataclass(slots=True, eq=False)
class StoredAudio(Extent):
    """One audio member, read only if its whole sample matches the checksum."""

    sample_offset: int
    sample_size: int
    sample_checksum: int

    @property
    def is_seekable(self) -> bool:
        return False

    def stored_ranges(self, start: int = 0, end: int | None = None) -> Iterator[tuple[LooseFile, int, int]]:
        return self.parent.stored_ranges(self.sample_offset, self.sample_offset + self.sample_size)

    def _read(self, start: int, size: int) -> bytes:
        data = self.parent.read(self.sample_offset, self.sample_size)
        if not is_intact(data, self.sample_size, self.sample_checksum):
            raise DamageError("it does not match its checksum in the index, so its tar has changed or is damaged")
        start += self.offset - self.sample_offset
        return data[start : start + size]


def sample_columns(audio_columns: list[str], is_foreign: bool = False) -> list[str]:
    offsets = map(offset_column, audio_columns if is_foreign else ())
    return ["id", OFFSET, SIZE, CHECKSUM, *map(size_column, audio_columns), *offsets]


def stored_audio(shard: File, sample: Sequence[Any], is_foreign: bool = False) -> list[StoredAudio]:
    """The member of each audio column, given a row's `sample_columns`."""
    utterance_id, offset, size, expected, *sizes = sample
    half = len(sizes) // 2
    sizes, offsets = (sizes[:half], sizes[half:]) if is_foreign else (sizes, audio_offsets(offset, sizes))
    path, places = f"{shard.path}/{utterance_id}", zip(sizes, offsets, strict=True)
    return [StoredAudio(path, length, shard, start, offset, size, expected) for length, start in places]
