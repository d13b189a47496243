"""The lines of a transcript or a table."""

import io

from ..errors import DamageError
from .files import File, check_size

MAX_LINE_LENGTH = 1 << 16


def read_lines(file: File, encoding: str = "utf-8") -> list[tuple[int, str]]:
    """Numbered lines that are not blank, stripped, with tabs as spaces."""
    check_size(file.size)
    data = file.read()
    try:
        text = data.decode("utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else encoding)
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise DamageError(
            f"line {number} is not {encoding.upper()} text; save the file as {encoding.upper()}"
        ) from None
    if "\0" in text:
        raise DamageError(f"it holds zero bytes, so it is not {encoding.upper()} text; save it as {encoding.upper()}")
    lines = []
    for number, line in enumerate(io.StringIO(text.replace("\t", " "), newline=None), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise DamageError(f"line {number} has {len(line)} characters, and the limit is {MAX_LINE_LENGTH}")
        if line := line.strip():
            lines.append((number, line))
    return lines
