"""A CSV or TSV file as a table. It is read as text first, since a column's type follows from all its cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import batched

import pyarrow as pa

from ...loaders.core.errors import DataError
from ...loaders.core.storage import temporary_file
from .cells import Cells

_BATCH = 512  # rows that are Python objects at one time; more would keep the garbage collector busy


def read_delimited(lines: Iterable[str], header: str, known: pa.Schema, subject: str) -> Iterator[pa.Table]:
    delimiter = max(",\t;", key=header.count)
    rows = _rows(lines, delimiter, f"{delimiter} " in header, subject)
    # A nameless column has a spreadsheet's row numbers.
    names = {number: name.strip() for number, name in enumerate(next(rows, [])) if name.strip()}
    columns = [Cells(name, known, delimiter, subject) for name in names.values()]
    schema = pa.schema((name, pa.string()) for name in names.values())
    by_column = (list(zip(*batch, strict=True)) for batch in batched(rows, _BATCH, strict=False))
    batches = (pa.record_batch([cells[number] for number in names], schema) for cells in by_column)
    with temporary_file() as texts:
        with pa.ipc.new_stream(texts, schema) as writer:
            for part in map(pa.concat_batches, batched(batches, 256, strict=False)):
                for column, cells in zip(columns, part.columns, strict=True):
                    column.see(cells)
                writer.write_batch(part)
        texts.seek(0)
        for part in pa.ipc.open_stream(texts):
            yield pa.table(list(map(Cells.parse, columns, part.columns, strict=True)), schema.names)


def _rows(lines: Iterable[str], delimiter: str, is_spaced: bool, subject: str) -> Iterator[list[str]]:
    """Those that are not blank, each as wide as the first."""
    reader, width = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True), 0
    try:
        for cells in reader:
            if not (text := "".join(cells)).strip():
                continue
            if "\n" in text and delimiter == "\t" in text:
                raise csv.Error("a quote runs on from a row above")
            width = width or max(number for number, name in enumerate(cells, 1) if name.strip())
            if len(cells) == width:
                yield cells
            elif len(cells) > width and not "".join(cells[width:]).strip():
                yield cells[:width]
            else:
                raise DataError(
                    f"{subject}: line {reader.line_num} has {len(cells)} cells, but the header has {width}. "
                    f"Quote cells that hold {delimiter!r}, as a number with a decimal comma may."
                )
    except csv.Error as error:
        remedy = "Quote the whole cell, and double its own quotes."
        raise DataError(f"{subject}: line {reader.line_num} cannot be read ({error}). {remedy}") from None
