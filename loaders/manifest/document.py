"""One text file of a manifest."""

import codecs
import io
from collections.abc import Iterator
from functools import cached_property, partial

from isal import igzip, isal_zlib

from ..errors import DataError
from ..storage.folder import Folder
from ..utterance import Omission, damage
from .options import ManifestOptions

_CHUNK = 1 << 20


class Document:
    def __init__(self, folder: Folder, name: str, options: ManifestOptions, stamps: list[object]) -> None:
        """Whatever is read through it or its siblings leaves a mark in `stamps`."""
        self.folder = folder
        self.name = name
        self.options = options
        self._stamps = stamps

    def sibling(self, name: str) -> "Document | None":
        return Document(self.folder, name, self.options, self._stamps) if self.folder.stat(name) else None

    def read(self) -> bytes:
        data = self.folder.read(self.name)
        self._stamps.append((self.name, len(data), isal_zlib.crc32(data)))
        try:
            return igzip.decompress(data) if self.name.lower().endswith(".gz") else data
        except (OSError, EOFError, isal_zlib.error):
            raise self.error("is cut off, or is not a gzip file. Copy it again.") from None

    @cached_property
    def utf8(self) -> bytes:
        """The text, in a form that takes half the memory of a string with one Hangul letter in it."""
        data, encoding = self.read(), self.options.encoding
        remedy = "Save it as UTF-8 text, or name its encoding, such as --set encoding=cp1252 or encoding=utf-16."
        out = io.BytesIO()
        try:
            for text in codecs.iterdecode(iter(partial(io.BytesIO(data).read, _CHUNK), b""), encoding):
                out.write(text.encode())
        except UnicodeError as error:
            number = out.getvalue().count(b"\n") + 1
            number += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise self.error(f"line {number} is not {encoding.upper()} text. {remedy}") from None
        if b"\0" in (text_bytes := out.getvalue())[:8]:
            raise self.error(f"holds zero bytes, so it is not {encoding.upper()} text. {remedy}")
        return text_bytes.removeprefix(codecs.BOM_UTF8)

    def lines(self) -> Iterator[str]:
        """With their endings. Only CR and LF end a line: other separators can be part of a transcript."""
        return io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8", newline="")

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(self.lines(), 1):
            if not line.isspace():
                yield number, line.strip(" \t\r\n\ufeff")

    def error(self, message: str) -> DataError:
        return DataError(f"{self.folder.locate(self.name)}: {message}")

    def damage(self, place: str, cause: object, utterance_id: str | None = None) -> Omission:
        return damage(self.name, f"{place}: {cause}", utterance_id)
