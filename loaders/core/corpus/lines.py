"""The lines of a transcript or a table."""

import codecs
import io
import re
from collections.abc import Iterator
from operator import itemgetter

from ..archives import CHUNK_SIZE, File
from ..errors import DamageError
from ..storage import temporary_file

MAX_TEXT_SIZE = 4 << 30
MAX_LINE_LENGTH = 1 << 16
MAX_LINES = 1 << 24
_BOM = "\N{BYTE ORDER MARK}"
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # zeros, and bytes that could not be decoded


def read_lines(file: File, encoding: str = "utf-8", tab: str = " ") -> Iterator[tuple[int, str]]:
    """Numbered lines that are not blank, stripped, with `tab` for tabs. A bad file raises at once, before any line."""
    next(lines := _check_then_read(file, encoding, tab))
    return lines


def check_text_size(size: int, subject: str = "it") -> None:
    if size > MAX_TEXT_SIZE:
        raise DamageError(f"{subject} holds {size} bytes, and the limit for one file of text is {MAX_TEXT_SIZE}")


def _check_then_read(file: File, encoding: str, tab: str) -> Iterator[tuple[int, str]]:
    """From a copy, so that a zip's checksum has passed before any line is judged, and a remote file is fetched once."""
    check_text_size(file.size)
    is_small = file.size <= CHUNK_SIZE
    with io.BytesIO() if is_small else temporary_file() as copy:
        copy.writelines([file.read()] if is_small else file.chunks())
        copy.seek(0)
        encoding = "utf-8" if copy.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else encoding
        (text := io.TextIOWrapper(copy, encoding, "surrogateescape")).seek(0)
        _check(text, encoding.upper())
        yield 0, "checked"
        text.seek(0)
        first, strip = 1, str.rstrip if tab == "\t" else str.strip  # a first cell may be empty
        while chunk := text.read(MAX_LINE_LENGTH) + text.readline():
            lines = chunk.removeprefix(_BOM).replace(f"\n{_BOM}", "\n").replace("\t", tab).split("\n")
            yield from filter(itemgetter(1), enumerate(map(strip, lines), first))
            first += len(lines) - 1


def _check(text: io.TextIOWrapper, encoding: str) -> None:
    first, lines = 1, [""]
    while chunk := text.read(MAX_LINE_LENGTH):
        first, lines = first + len(lines) - 1, (lines[-1] + chunk).split("\n")
        if ("\0" in chunk or not _is_unicode(chunk)) and (found := _NOT_TEXT.search(chunk)):
            number = first + chunk.count("\n", 0, found.start())
            raise DamageError(f"line {number} is not {encoding} text; save the file as {encoding}")
        if len(lines[0]) > MAX_LINE_LENGTH:  # the others lie within one chunk
            raise DamageError(f"line {first} is longer than the limit of {MAX_LINE_LENGTH} characters")
        if first + len(lines) - 2 > MAX_LINES:
            raise DamageError(f"it has more lines than the limit of {MAX_LINES}")


def _is_unicode(text: str) -> bool:
    """Several times as quick as searching it."""
    try:
        return bool(text.encode("utf-16"))
    except UnicodeEncodeError:
        return False
