"""The lines of a transcript or a table."""

import codecs
import io
import re
from collections.abc import Iterator

from ..errors import DamageError
from ..storage import temporary_file
from .files import CHUNK_SIZE, File, check_size

MAX_LINE_LENGTH = 1 << 16
MAX_LINES = 1 << 22
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # zeros, and bytes that could not be decoded


def read_lines(file: File, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Numbered lines that are not blank, stripped, with tabs as spaces. A bad file raises at once, before any line."""
    next(lines := _check_then_read(file, encoding))
    return lines


def _check_then_read(file: File, encoding: str) -> Iterator[tuple[int, str]]:
    """From a copy, so that a zip's checksum has passed before any line is judged, and a remote file is fetched once."""
    check_size(file.size)
    is_small = file.size <= CHUNK_SIZE
    with io.BytesIO() if is_small else temporary_file() as copy:
        copy.writelines([file.read()] if is_small else file.chunks())
        copy.seek(0)
        encoding = "utf-8" if copy.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else encoding
        (text := io.TextIOWrapper(copy, encoding, "surrogateescape")).seek(0)
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if _NOT_TEXT.search(line):
                raise DamageError(f"line {number} is not {encoding.upper()} text; save the file as {encoding.upper()}")
            if len(line) > MAX_LINE_LENGTH:
                raise DamageError(f"line {number} is longer than the limit of {MAX_LINE_LENGTH} characters")
            if number > MAX_LINES:
                raise DamageError(f"it has more lines than the limit of {MAX_LINES}")
        yield 0, "checked"
        text.seek(0)
        for number, line in enumerate(text, 1):
            if clean := line.removeprefix("\N{BYTE ORDER MARK}").replace("\t", " ").strip():
                yield number, clean
