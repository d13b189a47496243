"""Audio that a manifest finds inside an archive, by name or by position."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..about import About
from ..archives.files import Extent, LooseFile
from ..archives.tars import TarPass
from ..errors import DamageError
from ..shards.columns import as_array
from ..shards.index import OFFSET, Index, shard_spans, size_column
from ..shards.sample import audio_field, audio_offsets, sample_key
from ..shards.source import sample_columns, stored_audio
from .origins import index_in

Member = tuple[Extent, str]  # with the id that it suggests


class Archives:
    def __init__(self) -> None:
        self.origins: set[About] = set()  # of our own shards among them
        self._archives: dict[str, _Archive | str] = {}  # or what is wrong with it
        self._tables: dict[tuple[str, str], pa.Table] = {}

    def member(self, file: LooseFile, part: str | range) -> Member:
        if not (archive := self._archives.get(file.path)):
            archive = self._archives[file.path] = self._list(file)
        if isinstance(archive, str):
            raise DamageError(f"{file.path}: {archive}")
        if isinstance(part, str):
            if part not in archive.numbers:
                raise DamageError(f"{file.path} has no member {part}")
            return archive.member(archive.numbers[part])
        if not part or part.stop > file.size:
            raise DamageError(f"{file.path} has {file.size} bytes, so no audio at {part.start} to {part.stop}")
        if not archive.offsets:  # such as a stored zip
            stem = f"{file.name.rpartition('.')[0]}-{part.start}"
            return Extent(f"{file.path}/{stem}", len(part), archive.file, part.start), stem
        if (number := bisect_left(archive.offsets, part.start)) < len(archive.offsets):
            member = archive.member(number)
            if member[0].offset + member[0].size <= part.stop:
                return member
        raise DamageError(f"{file.path} has no member at bytes {part.start} to {part.stop}")

    def _list(self, file: LooseFile) -> "_Archive | str":
        """Our own shards are listed by their index, which is quicker, and has the ids and checksums."""
        out, name = file.folder / "..", "/".join(file.folder.locate(file.stored_as).split("/")[-2:])
        split = name.partition("/")[0]
        if (index := index_in(out)) and split in index.splits:
            if (out.url, split) not in self._tables:
                self._tables[out.url, split] = index.read_table(out, split, sample_columns(index.audio_columns))
            for shard, first, last in shard_spans(index.splits[split].shards):
                rows = self._tables[out.url, split][first:last]
                if shard.name == name:
                    self.origins.add(index.about)
                    return _own_shard(file, index, rows)
        try:
            return _other_archive(file, TarPass(file) if ".tar" in file.name.lower() else ())
        except DamageError as error:
            return str(error)


@dataclass
class _Archive:
    """Its members are numbered in stored order, and become objects only when asked for."""

    file: LooseFile
    offsets: Sequence[int]
    names: Iterable[str]
    member: Callable[[int], Member]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}


def _other_archive(file: LooseFile, members: Iterable[Extent]) -> _Archive:
    kind, names, offsets, sizes = Extent, [], array("q"), array("q")
    for each in members:
        kind = type(each)
        names.append(each.path.removeprefix(f"{file.path}/"))
        offsets.append(each.offset)
        sizes.append(each.size)

    def member(number: int) -> Member:
        extent = kind(f"{file.path}/{names[number]}", sizes[number], file, offsets[number])
        return extent, extent.name.rsplit(".", 1)[0]

    return _Archive(file, offsets, names, member)


def _own_shard(file: LooseFile, index: Index, rows: pa.Table) -> _Archive:
    fields = [audio_field(column, index.settings["audio"]) for column in index.audio_columns]
    ids, numbers = rows["id"], [as_array(rows[name]) for name in sample_columns(index.audio_columns)[1:]]

    def member(number: int) -> Member:
        row, column = divmod(number, len(fields))
        utterance_id = ids[row].as_py()
        return stored_audio(file, [utterance_id, *(each.item(row) for each in numbers)])[column], utterance_id

    sizes = [as_array(rows[size_column(column)]) for column in index.audio_columns]
    offsets = np.column_stack(audio_offsets(as_array(rows[OFFSET]), sizes)).ravel()
    names = (f"{sample_key(each.as_py())}.{field}" for each in ids for field in fields)
    return _Archive(file, offsets.data, names, member)
