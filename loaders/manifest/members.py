"""Audio that a manifest finds inside an archive, by name or by position."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from typing import cast

from ..core.archives import Extent, LooseFile, PackedFile, Packing, TarPass
from ..core.errors import DamageError
from ..core.format import Index, audio_field, sample_columns, sample_key, shard_spans, stored_audio
from ..core.format.origins import index_in
from ..core.tables import DiskDict, Table

type Member = tuple[Extent, str]  # with the id that it suggests


class Members:
    """An archive is listed once, when the first of its members is sought."""

    def __init__(self) -> None:
        self._listed: dict[tuple[str, bool], array[int] | str] = {}  # the members' offsets, or what is wrong
        self._members, self._packing = DiskDict[str, tuple[PackedFile, str]](), Packing()
        self._tables: dict[str, tuple[Index, Table] | None] = {}  # by folder, for the splits of our own shards

    def find(self, archive: LooseFile, part: str | range | int) -> Member:
        if isinstance(part, int):
            return _in_ark(archive, part)
        if (key := (archive.path, isinstance(part, str))) not in self._listed:
            try:
                self._listed[key] = archive.refetching(partial(self._list, archive, by_name=key[1]))
            except DamageError as error:
                self._listed[key] = f"{archive.path}: {error}"
        if isinstance(offsets := self._listed[key], str):
            raise DamageError(offsets)
        if isinstance(part, str):
            return self._member(archive, part)
        if not part or part.stop > archive.size:
            raise DamageError(f"{archive.path} has {archive.size} bytes, so no audio at {part.start} to {part.stop}")
        if not offsets:  # such as a stored zip
            stem = f"{archive.name.rpartition('.')[0]}-{part.start}"
            return Extent(f"{archive.path}/{stem}", len(part), archive, part.start), stem
        if (number := bisect_left(offsets, part.start)) < len(offsets):
            file, stem = self._member(archive, offsets[number])
            if file.offset + file.size <= part.stop:
                return file, stem
        raise DamageError(f"{archive.path} has no member at bytes {part.start} to {part.stop}")

    def _member(self, archive: LooseFile, key: str | int) -> Member:
        if not (found := self._members.get(f"{archive.path}/{key!r}")):
            raise DamageError(f"{archive.path} has no member {key}")
        return cast(Extent, self._packing.unpack(found[0])), found[1]

    def _list(self, archive: LooseFile, by_name: bool) -> array[int]:
        """In a tar, the last of a name counts. Links come last, with the offsets of their targets."""
        offsets = array("q")
        for name, file, stem in self._contents(archive):
            if by_name or not offsets or file.offset > offsets[-1]:
                self._members[f"{archive.path}/{name if by_name else file.offset!r}"] = self._packing.pack(file), stem
                offsets.append(file.offset)
        return offsets

    def _contents(self, archive: LooseFile) -> Iterator[tuple[str, Extent, str]]:
        """Our own shards are listed by their index, which is quicker, and has the ids and checksums."""
        out, split = archive.folder.as_file()
        if archive.folder.url not in self._tables:
            self._tables[archive.folder.url] = None
            if (index := index_in(out)) and split in index.splits and index.splits[split].shards:
                samples = Table(index.table_parts(out, split, sample_columns(index.audio_columns)))
                self._tables[archive.folder.url] = index, samples
        if ours := self._tables[archive.folder.url]:
            index, samples = ours
            fields = [audio_field(column, index.splits[split].codec) for column in index.audio_columns]
            for shard, first, last in shard_spans(index.splits[split].shards):
                if shard.name == f"{split}/{archive.stored_as}":
                    for sample in zip(*samples.read(None, first, last).to_pydict().values(), strict=True):
                        for field, file in zip(fields, stored_audio(archive, sample), strict=True):
                            yield f"{sample_key(sample[0])}.{field}", file, sample[0]
                    return
        for member in TarPass(archive, bool) if ".tar" in archive.name.lower() else ():
            yield member.path.removeprefix(f"{archive.path}/"), member, member.name.rsplit(".", 1)[0]


def _in_ark(ark: LooseFile, offset: int) -> Member:
    """Kaldi stores a WAV file as it is. kaldiio, which ESPnet uses, puts `AUDIO` and a length before any file."""
    head, stem = ark.read(offset, 16), f"{ark.name.removesuffix('.ark')}-{offset}"
    if head.startswith(b"RIFF"):
        start, size = offset, 8 + int.from_bytes(head[4:8], "little")
    elif head.startswith(b"AUDIO") and len(head) > 5:
        start, size = offset + 6 + head[5], int.from_bytes(head[6 : 6 + head[5]], "little")
    else:
        raise DamageError(f"{ark.path} has no audio at byte {offset}. Features and arrays cannot be imported")
    return Extent(f"{ark.path}/{stem}", size, ark, start), stem
