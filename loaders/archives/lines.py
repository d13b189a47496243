"""The lines of a transcript or a table."""

import codecs
import io
import re
from collections.abc import Iterator

from ..errors import DamageError
from .files import File, check_size

MAX_LINE_LENGTH = 1 << 16
MAX_LINES = 1 << 22
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # zeros, and bytes that could not be decoded


def read_lines(file: File, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Numbered lines that are not blank, stripped, with tabs as spaces. A bad file raises at once, before any line."""
    check_size(file.size)
    data = file.read()
    encoding = "utf-8" if data.startswith(codecs.BOM_UTF8) else encoding

    def numbered() -> Iterator[tuple[int, str]]:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, "surrogateescape")
        return enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1)

    for number, line in numbered():
        if _NOT_TEXT.search(line):
            raise DamageError(f"line {number} is not {encoding.upper()} text; save the file as {encoding.upper()}")
        if len(line) > MAX_LINE_LENGTH:
            raise DamageError(f"line {number} is longer than the limit of {MAX_LINE_LENGTH} characters")
        if number > MAX_LINES:
            raise DamageError(f"it has more lines than the limit of {MAX_LINES}")
    return (
        (number, clean)
        for number, line in numbered()
        if (clean := line.removeprefix("\N{BYTE ORDER MARK}").replace("\t", " ").strip())
    )
