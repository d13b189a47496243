"""The files of an output folder, besides its audio."""

import hashlib
import os
from dataclasses import dataclass
from typing import IO

import xxhash

from ..errors import DamageError
from ..storage import Folder
from .sample import checksum

INDEX = "index.json"
CARD = "README.md"
SKIPPED = "skipped.jsonl"
WORK = ".speechshards-work"  # there while a conversion is unfinished
# A plain rerun goes by sizes and times, which damage need not change.
REMEDY = "Copy it again, or repeat the `convert` command with --overwrite."

_CHUNK_SIZE = 8 << 20


@dataclass(frozen=True)
class Sidecar:
    """A file that is checked as a whole."""

    name: str
    size: int
    checksum: str

    @classmethod
    def of(cls, name: str, data: bytes) -> Sidecar:
        return cls(name, len(data), f"{checksum(data):016x}")

    @classmethod
    def of_file(cls, name: str, file: IO[bytes]) -> Sidecar:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return cls(name, size, hashlib.file_digest(file, xxhash.xxh3_64).hexdigest())  # type: ignore[call-overload]

    def read(self, folder: Folder) -> bytes:
        def read() -> bytes:
            if Sidecar.of(self.name, data := folder.read(self.name)) != self:
                raise self._mismatch(folder)
            return data

        return folder.refetching(read)

    def check(self, folder: Folder) -> None:
        """Like `read`, without holding the file."""

        def check() -> None:
            digest = xxhash.xxh3_64()
            for start in range(0, self.size + 1, _CHUNK_SIZE):  # past its end, in case it has grown
                digest.update(folder.read(self.name, start, _CHUNK_SIZE))
            if digest.hexdigest() != self.checksum:
                raise self._mismatch(folder)

        folder.refetching(check)

    def _mismatch(self, folder: Folder) -> DamageError:
        return DamageError(f"{folder.locate(self.name)}: does not match its checksum in {INDEX}. {REMEDY}")
