"""A CSV or TSV file as a table. It is read as text first, since a column's type follows from all its cells."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from ....loaders.core.errors import DataError
from ....loaders.core.storage import temporary_file
from ....loaders.core.tables import connection
from .cells import Cells
from .text import blocks, once_all_are_read

_MOST_TITLE_LINES = 30
_ROWS = 1 << 17
_QUOTE = "Quote the whole cell, and double its own quotes."
_BLANK_LINE = re.compile(r"\n[ \t]+(?=\n|$)")
# Blank rows are passed over, and so is the header where files were joined.
_QUERY = """
    SELECT * EXCLUDE (joined), if(joined LIKE E'%\\t%' AND joined LIKE E'%\\n%', joined, NULL) AS swallowed FROM (
        SELECT *, concat(*COLUMNS(*)) AS joined FROM read_csv($path, columns = $columns, delim = $delimiter,
            quote = '"', escape = '"', new_line = '\\n', auto_detect = false, header = false, buffer_size = 8e6)
    ) WHERE replace(joined, ' ', '') NOT IN ('', $header)
"""


def read_delimited(file: IO[str], known: pa.Schema, subject: str) -> Iterator[pa.Table]:
    number, delimiter, header = _find_header(file, subject)
    is_spaced = any(name.startswith(" ") for name in header)
    # A nameless column has a spreadsheet's row numbers.
    names = {str(place): name.strip(' "') for place, name in enumerate(header) if name.strip()}
    columns = {place: Cells(name, known, delimiter, subject) for place, name in names.items()}

    def texts() -> Iterator[pa.Table]:
        for part in _rows(file, number, delimiter, header, subject):
            # Many programs write the quotes in a TSV file as they are, and two of those enclose the rows between.
            if delimiter == "\t" and len(swallowed := part["swallowed"].drop_null()):
                raise DataError(
                    f"{subject}: a quote runs on over the rows below {swallowed[0].as_py()!r:.40}. {_QUOTE}"
                )
            for place, column in columns.items():
                column.see(part[place])
            yield part

    for part in once_all_are_read(texts()):
        cells = (pc.utf8_ltrim(part[place], " ") if is_spaced else part[place] for place in columns)
        yield pa.Table.from_arrays(list(map(Cells.parse, columns.values(), cells, strict=True)), list(names.values()))


def _find_header(file: IO[str], subject: str) -> tuple[int, str, list[str]]:
    """The number, delimiter and cells of the first line that names `id`. Above it may be a title, or `sep=;`."""
    widest = [""]
    for number, line in enumerate(islice(iter(file.readline, ""), _MOST_TITLE_LINES), 1):
        for delimiter in sorted(",\t;|", key=line.count, reverse=True):
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
            filled = [cell.strip(' "') for cell in cells if cell.strip()]
            if len(filled) > 1 and "id" in map(str.lower, filled):
                while not cells[-1].strip():
                    cells.pop()
                return number, delimiter, cells
            widest = max(widest, filled, key=len)
    found = f"has no column id, only: {', '.join(widest):.300}" if len(widest) > 1 else "has fewer than two columns"
    raise DataError(f"{subject}: {found}. It needs a header such as id,wer.")


def _rows(file: IO[str], before: int, delimiter: str, header: list[str], subject: str) -> Iterator[pa.Table]:
    """The rest of the file, `before` lines into it. DuckDB reads a copy, which has one kind of line ending."""
    import duckdb

    with temporary_file() as copy, connection() as database:
        copy.writelines(_BLANK_LINE.sub("\n", f"\n{block}")[1:].encode() for block in blocks(file))
        copy.seek(0)
        values = {"path": f"/dev/fd/{copy.fileno()}", "delimiter": delimiter}
        values |= {"header": "".join(header).replace(" ", "").replace('"', "")}
        columns = dict.fromkeys(map(str, range(len(header))), "VARCHAR")
        try:
            for batch in database.sql(_QUERY, params=values | {"columns": columns}).to_arrow_reader(_ROWS):
                yield pa.Table.from_batches([batch])
        except (duckdb.InvalidInputException, OSError) as error:
            if not (line := re.search(r"CSV Error on Line: (\d+)", str(error))):
                raise
            raise DataError(f"{subject}: line {before + int(line[1])} {_cause(str(error), delimiter)}") from None


def _cause(message: str, delimiter: str) -> str:
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        remedy = f"Quote cells that hold {delimiter!r}, as a number with a decimal comma may"
        is_short = int(counts[2]) < int(counts[1])
        return (
            f"has {counts[2]} cells, but the header has {counts[1]}. {'Write empty cells too' if is_short else remedy}."
        )
    return f"cannot be read, or is over 2 MB. {_QUOTE}"
