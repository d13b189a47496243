"""Tars, read front to back."""

import bz2
import lzma
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from isal import igzip, isal_zlib

from ..errors import DamageError, StorageError
from .files import Extent, File, SealedFile, check_size

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zX": lzma.open}
_MAX_EXTENDED_HEADER = 1 << 20
_CHUNK = 1 << 20


class CorruptStreamError(DamageError):
    """Unlike a clean cut, this casts doubt on the members before it too."""


def decompressor(archive: File) -> Callable[..., Any] | None:
    """Goes by content, because browsers inflate a download and keep its name."""
    head = archive.read(0, 4)
    return next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)


class TarPass:
    """One pass over a tar. A member can be read while it is the current one."""

    def __init__(self, archive: File) -> None:
        self._archive = archive
        self._decompress = decompressor(archive)
        self._raw = archive.open(_CHUNK // 4 if self._decompress else tarfile.BLOCKSIZE)
        self._stream: IO[bytes] = self._decompress(self._raw) if self._decompress else self._raw

    @property
    def fraction_done(self) -> float:
        return self._raw.tell() / max(1, self._archive.size)

    def __iter__(self) -> Iterator[Extent]:
        kind = SealedFile if self._decompress else Extent
        with _explained(), tarfile.TarFile(fileobj=self._stream, tarinfo=_StrictHeader) as tar:
            while entry := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with the archive
                if entry.isreg():
                    yield kind(f"{self._archive.path}/{entry.name}", entry.size, self._archive, entry.offset_data)
            while self._decompress and self._stream.read(_CHUNK):  # the stream's checksum comes last
                pass

    def read(self, member: Extent) -> bytes:
        check_size(member.size, member.name)
        return self._next_bytes(member.size)

    def copy(self, member: Extent, out: IO[bytes]) -> None:
        for start in range(0, member.size, _CHUNK):
            out.write(self._next_bytes(min(_CHUNK, member.size - start)))

    def _next_bytes(self, size: int) -> bytes:
        with _explained():
            data = self._stream.read(size)
            if len(data) < size:
                raise EOFError
            return data


class TarReader:
    """Reads listed members of a compressed tar, which must be asked for in the order in which they lie."""

    def __init__(self, archive: File) -> None:
        self._tar = TarPass(archive)
        self._members = iter(self._tar)
        self._last: tuple[tuple[str, int], bytes] | None = None

    def read(self, file: File) -> bytes:
        if not self._last or self._last[0] != file.place:
            if not (member := next((each for each in self._members if each.place == file.place), None)):
                raise StorageError(
                    f"{file.path}: is no longer in its archive. Leave the input as it is, and run again."
                )
            self._last = file.place, self._tar.read(member)
        return self._last[1]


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
def _explained() -> Iterator[None]:
    try:
        yield
    except EOFError, tarfile.ReadError:
        raise DamageError("the archive is cut off") from None
    except OSError, isal_zlib.error, lzma.LZMAError:
        raise CorruptStreamError("the archive's compressed data is corrupt") from None
