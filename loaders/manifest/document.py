"""One file of a manifest, and the rows that were left out while reading it."""

import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import xxhash
from isal import igzip, isal_zlib

from ..core.archives import File, KeptFile, LooseFile
from ..core.corpus import Omission, damage
from ..core.corpus.columns import Fields
from ..core.errors import DamageError, DataError
from ..core.storage import Folder
from .options import ManifestOptions

type Record = tuple[str, Fields]  # a row of a table or a JSON object, after its place in the file

_REMEDY = "Save it as UTF-8 text, or name its encoding, such as --set encoding=cp1252 or encoding=utf-16."


@dataclass
class Document:
    folder: Folder
    name: str
    options: ManifestOptions
    # Shared with its siblings:
    omissions: list[Omission] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of the files that were read

    def sibling(self, name: str) -> Document | None:
        return replace(self, name=name) if self.folder.stat(name) else None

    def open(self) -> Any:
        return self._inflated(self._file)

    def lines(self, longest: int = -1) -> Iterator[str]:
        """With their endings. Only CR and LF end a line: other separators can be part of a transcript.

        A line of more than `longest` characters comes in several parts.
        """
        encoding, number = self.options.encoding, 1
        read = partial(io.TextIOWrapper(self.open(), encoding, newline="").readline, longest)
        try:
            line = read().removeprefix("\N{BYTE ORDER MARK}")
            while line:
                if number <= 2 and "\0" in line[:8]:
                    raise self.error(f"holds zero bytes, so it is not {encoding.upper()} text. {_REMEDY}")
                yield line
                number += line[-1] == "\n"
                line = read()
        except DamageError as error:
            raise self.error(f"{error}. Leave the input as it is, and run again.") from None
        except UnicodeError as error:
            number += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise self.error(f"line {number} is not {encoding.upper()} text. {_REMEDY}") from None

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(self.lines(), 1):
            if not line.isspace():
                yield number, line.strip(" \t\r\n\ufeff")

    def error(self, message: str) -> DataError:
        return DataError(f"{self.folder.locate(self.name)}: {message}")

    def report_damage(self, place: str, cause: object, utterance_id: str | None = None) -> None:
        self.omissions.append(damage(self.name, f"{place}: {cause}", utterance_id))

    def _inflated(self, file: File) -> Any:
        return igzip.open(file.open()) if self.name.lower().endswith(".gz") else file.open()

    @cached_property
    def _file(self) -> File:
        """A local file is read anew for each pass. Any other is fetched once, and kept as it is stored."""
        return self.folder.refetching(self._read)

    def _read(self) -> File:
        file: File
        if self.folder.is_local and (entry := self.folder.stat(self.name)):
            file = LooseFile(self.name, entry.size, self.folder, self.name, entry.stamp)
        else:
            data = self.folder.read(self.name)
            file = KeptFile(self.name, len(data), data)
        try:  # before any line is used, or a broken gzip file would be blamed for what it inflates to
            self.digests[self.name] = hashlib.file_digest(self._inflated(file), xxhash.xxh3_64).hexdigest()
        except DamageError, OSError, EOFError, isal_zlib.error:
            cause = "is cut off, or is not a gzip file. Copy it again."
            raise DamageError(f"{self.folder.locate(self.name)}: {cause}") from None
        return file
