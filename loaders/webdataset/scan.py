"""One pass over a tar, by a worker. It leaves a listing of the samples, so that a rerun has nothing to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from ..core.archives import CHUNK_SIZE, CorruptStreamError, LooseFile, tars
from ..core.digest import digest
from ..core.errors import DamageError, DataError, StorageError
from ..core.format.foreign import Read, TarSample, tar_samples
from ..core.storage import Folder, OpenFile, fetches
from ..core.workers import map_ahead
from .listed import ListedSample, listed_sample

_REQUEST_SIZE, _REQUESTS = 8 << 20, 4  # at once
_PLAIN, _COMPRESSED = b"plain\n", b"inflated\n"  # the last line of a listing


@dataclass(frozen=True)
class Scan:
    tar: LooseFile
    scratch: Folder
    members: tuple[str | None, str | None]  # the fields of the audio and of its clean side, where they are named
    measures: bool  # as an index needs. Otherwise the audio is passed over

    def run(self) -> bool:
        """Whether the tar is compressed."""
        if not (ending := self._ending()):
            for _ in fetches(self.tar):
                ending, is_whole = self._write_listing()
                if is_whole:
                    break
            if self.tar.folder.stat(self.tar.stored_as) != (self.tar.stored_as, self.tar.size, self.tar.stamp):
                raise StorageError(f"{self._url}: changed while it was read. Leave it as it is, and run again.")
        return ending == _COMPRESSED

    def samples(self) -> Iterator[ListedSample]:
        if not (entry := self.scratch.stat(self._name)):
            raise StorageError(
                f"{self.scratch}: lacks what a worker has read from {self.tar.path}. "
                "Check that every worker sees this folder at this path, then run again."
            )
        listing = LooseFile(entry.name, entry.size, self.scratch, entry.name, entry.stamp).open(CHUNK_SIZE)
        return map(msgspec.json.Decoder(ListedSample).decode, (line for line in listing if line.startswith(b"[")))

    @property
    def _url(self) -> str:
        return self.tar.folder.locate(self.tar.stored_as)

    @property
    def _name(self) -> str:
        return f"tars/{digest(self._url, self.tar.stamp, self.members, self.measures)}.samples"

    def _ending(self) -> bytes | None:
        """None unless there is a listing. A power failure can have left it without its end."""
        entry = self.scratch.stat(self._name)
        tail = self.scratch.read(self._name, max(0, entry.size - 16)) if entry else b""
        return next((ending for ending in (_PLAIN, _COMPRESSED) if tail.endswith(ending)), None)

    def _write_listing(self) -> tuple[bytes, bool]:
        decompress, is_whole = tars.decompressor(self.tar), True
        if decompress and self.measures:
            refuse_compressed(self.tar)
        tape = _Tape(self._inflated(decompress) if decompress else self._chunks())
        read = OpenFile(self._url).read if self.tar.folder.is_local and not decompress else tape.read
        with self.scratch.create(self._name) as listing:
            try:
                for sample in tar_samples(read):
                    listing.write(msgspec.json.encode(self._listed(sample, read)) + b"\n")
                    tape.drop(sample.offset + sample.size)
            except DamageError as error:
                if isinstance(error, CorruptStreamError):
                    listing.truncate(listing.seek(0))
                listing.write(msgspec.json.encode(ListedSample(None, damage=str(error))) + b"\n")
                is_whole = False
            listing.write(ending := _COMPRESSED if decompress else _PLAIN)
        return ending, is_whole

    def _chunks(self) -> Iterator[bytes]:
        starts = range(0, self.tar.size, _REQUEST_SIZE)
        yield from map_ahead(lambda start: self.tar.fetch(start, _REQUEST_SIZE), starts, _REQUESTS, _REQUESTS)

    def _inflated(self, decompress: Any) -> Iterator[bytes]:
        with tars.explained():
            yield from iter(partial(decompress(self.tar.open(CHUNK_SIZE)).read, CHUNK_SIZE), b"")

    def _listed(self, sample: TarSample, read: Read) -> ListedSample:
        """Damage in a remote sample is looked at again, since it may have been spoilt on its way."""
        for _ in fetches(self.tar):
            try:
                return listed_sample(sample, read, self.members, self.measures)
            except DamageError as error:
                listed = ListedSample(sample.key, damage=str(error))
            except DataError as error:
                raise DataError(f"{self._url}: {sample.key}: {error}.") from None
            if not self.measures:
                break
            read = self.tar.fetch
        return listed


def refuse_compressed(tar: LooseFile) -> None:
    if tars.decompressor(tar):
        raise DataError(
            f"{tar.folder.locate(tar.stored_as)}: is compressed, so its samples cannot be read where they lie. "
            "Use `speechshards convert webdataset`, or decompress it."
        )


class _Tape:
    """Reads by position from chunks that come once, front to back."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held, self._start = chunks, bytearray(), 0

    def read(self, start: int, size: int) -> bytes:
        start -= self._start
        while len(self._held) < start + size and (chunk := next(self._chunks, None)):
            self._held += chunk
        return bytes(memoryview(self._held)[start : start + size])

    def drop(self, end: int) -> None:
        del self._held[: end - self._start]
        self._start = end
