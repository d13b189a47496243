"""Audio that a manifest finds inside an archive, by name or by position."""

from bisect import bisect_left
from functools import cached_property

import pyarrow as pa

from ..archives.files import Extent, LooseFile
from ..archives.tars import TarPass
from ..errors import DamageError
from ..shards.index import CHECKSUM, OFFSET, SIZE, Index, size_column
from ..shards.read import shard_rows
from ..shards.sample import audio_field, sample_key
from ..shards.source import stored_audio
from .origins import index_in

Member = tuple[Extent, str]  # with the id that it suggests


class Archives:
    def __init__(self) -> None:
        self._archives: dict[str, _Archive] = {}
        self._tables: dict[tuple[str, str], pa.Table] = {}

    def member(self, file: LooseFile, part: str | range) -> Member:
        if not (archive := self._archives.get(file.path)):
            archive = self._archives[file.path] = self._list(file)
        if archive.fault:
            raise DamageError(f"{file.path}: {archive.fault}")
        if isinstance(part, str):
            if part not in archive.by_name:
                raise DamageError(f"{file.path} has no member {part}")
            return archive.by_name[part]
        if not part or part.stop > file.size:
            raise DamageError(f"{file.path} has {file.size} bytes, so no audio at {part.start} to {part.stop}")
        if not archive.members:  # such as a stored zip
            stem = f"{file.name.rpartition('.')[0]}-{part.start}"
            return Extent(f"{file.path}/{stem}", len(part), file, part.start), stem
        for member in archive.members[(number := bisect_left(archive.offsets, part.start)) : number + 1]:
            if member[0].offset + member[0].size <= part.stop:
                return member
        raise DamageError(f"{file.path} has no member at bytes {part.start} to {part.stop}")

    def _list(self, file: LooseFile) -> "_Archive":
        """Our own shards are listed by their index, which is quicker, and has the ids and checksums."""
        out, name = file.folder / "..", "/".join(file.folder.locate(file.stored_as).split("/")[-2:])
        split = name.partition("/")[0]
        if (index := index_in(out)) and split in index.splits:
            if (out.url, split) not in self._tables:
                columns = ["id", OFFSET, SIZE, CHECKSUM, *map(size_column, index.audio_columns)]
                self._tables[out.url, split] = index.read_table(out, split, columns)
            for shard, rows in shard_rows(index.splits[split].shards, self._tables[out.url, split]):
                if shard.name == name:
                    return _own_shard(file, index, rows)
        try:
            members = list(TarPass(file)) if ".tar" in file.name.lower() else []
        except DamageError as error:
            return _Archive([], [], str(error))
        names = [member.path.removeprefix(f"{file.path}/") for member in members]
        return _Archive([(member, member.name.rsplit(".", 1)[0]) for member in members], names)


class _Archive:
    def __init__(self, members: list[Member], names: list[str], fault: str | None = None) -> None:
        self.members, self._names, self.fault = members, names, fault

    @cached_property
    def offsets(self) -> list[int]:
        return [file.offset for file, _ in self.members]

    @cached_property
    def by_name(self) -> dict[str, Member]:
        return dict(zip(self._names, self.members, strict=True))


def _own_shard(file: LooseFile, index: Index, rows: pa.Table) -> _Archive:
    fields = [audio_field(column, index.settings["audio"]) for column in index.audio_columns]
    members: list[Member] = []
    names = []
    for utterance_id, audios in zip(rows["id"].to_pylist(), stored_audio(file, rows, index.audio_columns), strict=True):
        members += [(audio, utterance_id) for audio in audios]
        names += [f"{sample_key(utterance_id)}.{field}" for field in fields]
    return _Archive(members, names)
