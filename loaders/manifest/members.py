"""Audio that a manifest finds inside an archive, by name or by position."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.archives import Extent, LooseFile, TarPass
from ..core.errors import DamageError
from ..core.format import (
    Index,
    as_array,
    audio_field,
    audio_offsets,
    sample_columns,
    sample_key,
    shard_spans,
    stored_audio,
)
from ..core.format.origins import index_in
from ..core.storage import Folder
from ..core.tables.overflow import OverflowDict
from ..core.tables.squeezed import SqueezedList

type Member = tuple[Extent, str]  # with the id that it suggests

_BATCH = 32  # small, since a manifest can list members in any order


class _Archive(NamedTuple):
    """Its members are numbered in stored order, and become objects only when asked for."""

    file: LooseFile
    offsets: Sequence[int]
    names: Iterator[str]
    member: Callable[[int], Member]


class Archives:
    def __init__(self) -> None:
        self._archives: dict[str, _Archive | str] = {}  # or what is wrong with it
        self._numbers = OverflowDict()  # by path, for the archives in which a name has been sought
        self._names = SqueezedList[str](_BATCH)  # in other programs' archives
        self._name_count = 0
        self._splits: dict[tuple[str, str], _Samples] = {}

    def member(self, file: LooseFile, part: str | range) -> Member:
        if not (archive := self._archives.get(file.path)):
            archive = self._archives[file.path] = self._list(file)
        if isinstance(archive, str):
            raise DamageError(f"{file.path}: {archive}")
        if isinstance(part, str):
            return archive.member(self._number(archive, part))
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

    def _number(self, archive: _Archive, name: str) -> int:
        path = archive.file.path
        for number, each in enumerate(archive.names):  # spent by the first search
            if not self._numbers.add(f"{path}/{each}", b"%d" % number):
                self._numbers.replace(f"{path}/{each}", b"%d" % number)  # in a tar, the last of a name counts
        if not (found := self._numbers.find(f"{path}/{name}")):
            raise DamageError(f"{path} has no member {name}")
        return int(found[1])

    def _list(self, file: LooseFile) -> _Archive | str:
        """Our own shards are listed by their index, which is quicker, and has the ids and checksums."""
        out, name = file.folder / "..", "/".join(file.folder.locate(file.stored_as).split("/")[-2:])
        split = name.partition("/")[0]
        if (index := index_in(out)) and split in index.splits:
            if (out.url, split) not in self._splits:
                self._splits[out.url, split] = _Samples(out, index, split)
            for shard, first, last in shard_spans(index.splits[split].shards):
                if shard.name == name:
                    return self._splits[out.url, split].shard(file, first, last)
        try:
            is_tar = ".tar" in file.name.lower()
            return file.refetching(lambda: self._other_archive(file, TarPass(file, bool) if is_tar else ()))
        except DamageError as error:
            return str(error)

    def _other_archive(self, file: LooseFile, members: Iterable[Extent]) -> _Archive:
        kind, names, first, offsets, sizes = Extent, self._names, self._name_count, array("q"), array("q")
        for each in members:
            kind = type(each)
            names.append(each.path.removeprefix(f"{file.path}/"))
            self._name_count += 1
            offsets.append(each.offset)
            sizes.append(each.size)

        def member(number: int) -> Member:
            extent = kind(f"{file.path}/{names[first + number]}", sizes[number], file, offsets[number])
            return extent, extent.name.rsplit(".", 1)[0]

        own = next((n for n in range(1, len(offsets)) if offsets[n] <= offsets[n - 1]), len(offsets))  # links come last
        return _Archive(file, offsets[:own], (names[first + number] for number in range(len(offsets))), member)


class _Samples:
    """Those of one split of our own shards."""

    def __init__(self, out: Folder, index: Index, split: str) -> None:
        self._fields = [audio_field(column, index.settings["audio"]) for column in index.audio_columns]
        self._ids, parts = SqueezedList[str](_BATCH), []
        for part in index.table_parts(out, split, sample_columns(index.audio_columns)):
            for utterance_id in part["id"].to_pylist():
                self._ids.append(utterance_id)
            parts.append([as_array(column) for column in part.columns[1:]])
        self._numbers = [np.concatenate(column) for column in zip(*parts, strict=True)]

    def shard(self, file: LooseFile, first: int, last: int) -> _Archive:
        ids, fields, numbers = self._ids, self._fields, self._numbers

        def member(number: int) -> Member:
            row, column = divmod(first * len(fields) + number, len(fields))
            return stored_audio(file, [ids[row], *(each.item(row) for each in numbers)])[column], ids[row]

        starts, _, _, *sizes = (each[first:last] for each in numbers)
        offsets = np.column_stack(audio_offsets(starts, sizes)).ravel()
        names = (f"{sample_key(ids[row])}.{field}" for row in range(first, last) for field in fields)
        return _Archive(file, offsets.data, names, member)
