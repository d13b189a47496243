"""Checked reading of samples, from our shards and from other people's tars alike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..audio import Encoded
from ..errors import DamageError
from ..spans import coalesce
from ..storage import Folder, fetches, open_untrusted
from .files import REMEDY
from .foreign import Layout
from .index import Shard, Split
from .sample import Sample, checksum, parse_sample
from .table import CHECKSUM, NUM_CHANNELS, OFFSET, SIZE

_READ_SIZE = 8 << 20
_CHANGED = "The tar has changed since it was indexed. Put it back, or repeat the `index` command with --overwrite."


@dataclass(frozen=True)
class ShardFolder:
    """Where a split's shards lie, and how their samples are read."""

    folder: Folder
    layout: Layout | None = None  # only for other people's tars

    @classmethod
    def of(cls, out: Folder, split: Split, storage_options: Mapping[str, Any] | None = None) -> ShardFolder:
        return cls(out if split.tars is None else open_untrusted(split.tars, out, storage_options), split.layout)

    @property
    def remedy(self) -> str:
        return _CHANGED if self.layout else REMEDY

    def read(self, shard: Shard, rows: Iterable[Mapping[str, Any]]) -> Iterator[memoryview | DamageError]:
        """The bytes of each of `rows`, which are in stored order, or what is wrong with them. Reads are large."""
        places = coalesce(rows, lambda row: (shard, row[OFFSET], row[SIZE]), _READ_SIZE // 8, _READ_SIZE)
        for _, start, end, its_rows in places:
            chunk = memoryview(self.folder.read(shard.name, start, end - start))
            for row in its_rows:
                offset, size, expected = row[OFFSET], row[SIZE], row[CHECKSUM]
                data = refetched(self.folder, shard.name, offset, size, expected, chunk[offset - start :][:size])
                is_whole = is_intact(data, size, expected)
                yield memoryview(data) if is_whole else self.damage(shard.name, row["id"], len(data) < size)

    def parse(self, shard: str, data: bytes | memoryview) -> Sample:
        """The bytes of one sample, whose checksum has passed."""
        return self.layout.parse(data, shard) if self.layout else parse_sample(data)

    def open(self, shard: str, data: bytes | memoryview) -> tuple[list[Encoded], dict[str, Any]]:
        """Like `parse`, with the audio ready to decode, and a row that has all columns but the annotations."""
        members, row = self.parse(shard, data)
        audio = list(map(Encoded, members))
        if self.layout:
            row |= {"duration": audio[0].frames / audio[0].rate, NUM_CHANNELS.name: audio[0].channels}
        return audio, row

    def damage(self, shard: str, utterance_id: str, is_cut: bool) -> DamageError:
        cause = "is cut off" if is_cut else "does not match its checksum"
        return DamageError(f"{self.folder.locate(shard)}: utterance {utterance_id} {cause}. {self.remedy}")


def is_intact(data: bytes | memoryview, size: int, expected: int) -> bool:
    return len(data) == size and checksum(data) == expected


def refetched(
    folder: Folder, shard: str, offset: int, size: int, expected: int, data: bytes | memoryview
) -> bytes | memoryview:
    """`data`, unless that fails its checksum and may have been spoilt on its way."""
    turns = islice(fetches(folder), 1, None)
    while not folder.is_local and not is_intact(data, size, expected) and next(turns, False):
        data = folder.read(shard, offset, size)
    return data
