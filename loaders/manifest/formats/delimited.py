"""The rows of a CSV or TSV file, as people and spreadsheets save them. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ...core.corpus import fold
from ..document import Document, Record
from .columns import AUDIO_NAMES

_DELIMITERS = ",\t;|"
_MOST_TITLE_LINES = 30
_QUOTED_TSV_CELL = re.compile(r'"(?<![^\t\r\n]")(?:(?:[^"\t]|"")*+|(?:[^"\r\n]|"")*+)"(?![^\t\r\n])')
_SWALLOWED_ROW = re.compile(r"[\r\n].*\.(wav|flac|mp3|ogg|opus|sph)\s*([,;|]|$)", re.IGNORECASE)


def find_header(document: Document) -> tuple[int, str, list[str]]:
    """The number of the first line that names the audio column, its delimiter and its cells."""
    if names := list(document.options.columns):
        line = next(document.filled_lines(), (0, ""))[1]
        return 0, next((each for each in "\t|;" if line.count(each) == len(names) - 1), ","), names
    wanted = {fold(name) for name in filter(None, (document.options.audio_column, *AUDIO_NAMES))}
    first, lone = None, None
    for number, line in enumerate(islice(document.lines(), _MOST_TITLE_LINES), 1):
        splits = [(next(csv.reader([line[:10000]], delimiter=d, skipinitialspace=True), []), d) for d in _DELIMITERS]
        for cells, delimiter in sorted(splits, key=lambda split: -len(split[0])):
            header, filled = (number, delimiter, [cell.strip() for cell in cells]), sum(map(bool, cells))
            if wanted.intersection(map(fold, cells)):
                if filled > 1:
                    return header
                lone = lone or header  # the only column, or else a title
            elif filled > 1:
                first = first or header
    if best := lone or (document.options.audio_column and first):
        return best
    cause = f"none of its columns ({', '.join(first[2]):.300}) is known to hold the audio" if first else "has no header"
    raise document.error(
        f"{cause}. Add --set audio_column=NAME or, if it has no header, name its columns, as in columns=path,text."
    )


def read_delimited(document: Document) -> Iterator[Record]:
    skipped, delimiter, header = find_header(document)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise document.error(f"has two columns named {repeated[0]!r}. Rename one.")
    lines = document.lines()
    header_line = ["", *islice(lines, skipped)][-1]
    quoting: Any = csv.QUOTE_NONE if _has_plain_quotes(document, header_line, delimiter) else csv.QUOTE_MINIMAL
    is_spaced = header_line.count(f"{delimiter} ") >= max(1, len(header) - 1)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=is_spaced, strict=True)
    while skipped and not header[-1]:
        header.pop()
    width, last = len(header), skipped
    try:
        for cells in reader:
            first, last = last + 1, skipped + reader.line_num
            if not "".join(cells).strip() or cells[:width] == header:
                continue
            if last > first and any(map(_SWALLOWED_ROW.search, cells)):
                raise document.error(f"a quote on line {first} runs on over the rows below. Double it, or close it.")
            if len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
                remedy = f"Quote cells that hold {delimiter!r}" if len(cells) > width else "Write empty cells too"
                document.report_damage(f"line {first}", f"it has {len(cells)} cells, and not {width}. {remedy}")
            else:
                fields = dict(zip(header, cells, strict=False))
                fields.pop("", None)  # a nameless column is a spreadsheet's row numbers
                yield f"line {first}", fields
    except csv.Error as error:
        if "field limit" in str(error):
            raise document.error(
                f"a cell from line {last + 1} on is longer than the limit of {csv.field_size_limit():,} characters. "
                "Close its quote if that is open, or else save the table as JSON Lines."
            ) from None
        raise document.error(
            f"the quotes from line {last + 1} on cannot be read ({error}). Quote the whole cell, and double its own."
        ) from None


def _has_plain_quotes(document: Document, header_line: str, delimiter: str) -> bool:
    """Spreadsheets quote cells between tabs as in CSV. Common Voice and tables with bars write quotes as they are."""
    if delimiter not in "\t|" or '"' in header_line:
        return False
    if (delimiter == "|" or "clientid" in fold(header_line)) and not any('""' in line for line in document.lines()):
        return True
    return _has_stray_quote(line.replace(delimiter, "\t") for line in document.lines())


def _has_stray_quote(lines: Iterable[str]) -> bool:
    unclosed = ""  # lines whose last cell may go on in the next
    for line in lines:
        if unclosed or '"' in line:
            cells, _, last = _QUOTED_TSV_CELL.sub("", unclosed + line).rpartition("\t")
            if '"' in cells:
                return True
            unclosed = unclosed + line if '"' in last else ""
    return bool(unclosed)
