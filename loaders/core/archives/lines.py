"""The lines of a transcript or a table."""

import codecs
import io
import re
import tempfile
from collections.abc import Iterator
from typing import IO

from ..errors import DamageError
from ..storage import explain
from .files import CHUNK_SIZE, File, check_size

MAX_LINE_LENGTH = 1 << 16
MAX_LINES = 1 << 22
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # zeros, and bytes that could not be decoded


def read_lines(file: File, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Numbered lines that are not blank, stripped, with tabs as spaces. A bad file raises at once, before any line."""
    check_size(file.size)
    content = io.BytesIO(file.read()) if file.size <= CHUNK_SIZE else _temporary_copy(file)
    encoding = "utf-8" if content.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else encoding
    text = io.TextIOWrapper(content, encoding, "surrogateescape")

    def numbered() -> Iterator[tuple[int, str]]:
        text.seek(0)
        return enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1)

    def cleaned() -> Iterator[tuple[int, str]]:
        with text:
            for number, line in numbered():
                if clean := line.removeprefix("\N{BYTE ORDER MARK}").replace("\t", " ").strip():
                    yield number, clean

    for number, line in numbered():
        if _NOT_TEXT.search(line):
            raise DamageError(f"line {number} is not {encoding.upper()} text; save the file as {encoding.upper()}")
        if len(line) > MAX_LINE_LENGTH:
            raise DamageError(f"line {number} is longer than the limit of {MAX_LINE_LENGTH} characters")
        if number > MAX_LINES:
            raise DamageError(f"it has more lines than the limit of {MAX_LINES}")
    return cleaned()


def _temporary_copy(file: File) -> IO[bytes]:
    """So that a zip's checksum has passed before any line is judged, and a remote file is fetched once."""
    try:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.writelines(file.chunks())
        copy.seek(0)
    except OSError as error:
        raise explain(error, f"a temporary file in {tempfile.gettempdir()}") from None
    return copy
