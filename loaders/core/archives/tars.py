"""Tars, read front to back."""

import tarfile
from collections.abc import Callable, Iterator
from compression import bz2, lzma, zstd
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from isal import igzip, isal_zlib

from ..errors import DamageError, StorageError
from .files import CompressedTarMember, Extent, File, KeptFile, check_size
from .spill import Spill
from .tar_links import Links

_open_zstd = partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31})  # as `zstd --long` needs
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zX": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    **{bytes([first]) + b"*M\x18": _open_zstd for first in range(0x50, 0x60)},  # a frame to skip, as pzstd writes
}
_MAX_EXTENDED_HEADER = 1 << 20
_CHUNK = 1 << 20
_HELD_SIZE = 32 << 20


class CorruptStreamError(DamageError):
    """Unlike a clean cut, this casts doubt on the members before it too."""


def decompressor(archive: File) -> Callable[..., Any] | None:
    """Goes by content, because browsers inflate a download and keep its name."""
    head = archive.read(0, 4)
    return next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)


class TarPass:
    """One pass over a tar. A member can be read while it is the current one.

    With `is_needed`, which takes a path, links come as the files that they lead to. That takes a second pass.
    """

    def __init__(self, archive: File, is_needed: Callable[[str], bool] | None = None) -> None:
        self._archive = archive
        self._links = is_needed and Links(lambda name: is_needed(f"{archive.path}/{name}"))
        self._decompress = decompressor(archive)
        self._last: tuple[int, bytes | Spill] | None = None
        self._rewind()

    @property
    def fraction_done(self) -> float:
        return self._raw.tell() / max(1, self._archive.size)

    def __iter__(self) -> Iterator[Extent]:
        for entry in self._entries():
            if self._links:
                self._links.note(entry)
            if entry.isreg():
                yield self._member(entry.name, entry)
        if self._links and self._links.resolve():
            self._rewind()
            for entry in filter(tarfile.TarInfo.isreg, self._entries()):
                yield from (self._member(name, entry) for name in self._links.other_names(entry.name))

    def read(self, member: Extent) -> File:
        """Its content, in memory or in a temporary file."""
        if not self._last or self._last[0] != member.offset:  # or it has several names
            check_size(member.size, member.name)
            self._last = None
            is_held = member.size <= _HELD_SIZE
            self._last = (
                member.offset,
                self.bytes_at(member.offset, member.size) if is_held else Spill(self.chunks(member)),
            )
        content = self._last[1]
        if isinstance(content, bytes):
            return KeptFile(member.path, member.size, content)
        return Extent(member.path, member.size, content, 0)

    def chunks(self, member: Extent) -> Iterator[bytes]:
        for start in range(0, member.size, _CHUNK):
            yield self.bytes_at(member.offset + start, min(_CHUNK, member.size - start))

    def _rewind(self) -> None:
        self._raw = self._archive.open(_CHUNK // 4 if self._decompress else tarfile.BLOCKSIZE)
        self._stream: IO[bytes] = self._decompress(self._raw) if self._decompress else self._raw

    def _entries(self) -> Iterator[tarfile.TarInfo]:
        with explained(), tarfile.TarFile(fileobj=self._stream, tarinfo=_StrictHeader) as tar:
            while entry := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with the archive
                if entry.sparse is not None:
                    raise DamageError(f"{entry.name} is stored as a sparse file; unpack the archive first")
                yield entry
            while self._decompress and self._stream.read(_CHUNK):  # the stream's checksum comes last
                pass

    def _member(self, name: str, entry: tarfile.TarInfo) -> Extent:
        kind = CompressedTarMember if self._decompress else Extent
        return kind(f"{self._archive.path}/{name}", entry.size, self._archive, entry.offset_data)

    def bytes_at(self, offset: int, size: int) -> bytes:
        with explained():
            if self._stream.tell() != offset:
                self._stream.seek(offset)
            data = self._stream.read(size)
            if len(data) < size:
                raise EOFError
            return data


class TarReader:
    """Reads listed members of a compressed tar, in the order in which they lie. The rest is only inflated."""

    def __init__(self, archive: File) -> None:
        self._archive, self._tar, self._offset = archive, TarPass(archive), 0

    def read(self, file: File) -> File:
        assert isinstance(file, Extent)
        try:
            if file.offset != self._offset:
                header = self._tar.bytes_at(file.offset - tarfile.BLOCKSIZE, tarfile.BLOCKSIZE)
                tarfile.TarInfo.frombuf(header, "latin-1", "strict")
                self._offset = file.offset
            return self._tar.read(file)
        except tarfile.HeaderError:
            cause = f"{file.name} is no longer in its archive"
        except DamageError as error:  # it was whole when it was listed
            cause = str(error)
        raise StorageError(
            f"{self._archive.path}: reads differently than before ({cause}). Leave the input as it is, and run again."
        )


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a broken or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> _StrictHeader:
        try:
            return super().fromtarfile(tar)
        except tarfile.EmptyHeaderError, tarfile.TruncatedHeaderError:  # type: ignore[attr-defined]
            raise EOFError from None
        except tarfile.InvalidHeaderError:  # type: ignore[attr-defined]
            raise CorruptStreamError("it has a broken header, or is not a tar") from None

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > _MAX_EXTENDED_HEADER:
            raise DamageError(f"it has a header of {self.size} bytes, and the limit is {_MAX_EXTENDED_HEADER}")
        return super()._proc_member(tar)  # type: ignore[misc]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except EOFError, tarfile.ReadError:
        raise DamageError("the archive is cut off") from None
    except OSError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError:
        raise CorruptStreamError("the archive's compressed data is corrupt") from None
