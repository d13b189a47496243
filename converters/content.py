"""What a prepared split holds, whatever the formats that it is written in."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..loaders.core.corpus import Source
from ..loaders.core.errors import DataError
from ..loaders.core.format import FRAMES, RATE, hash_column
from ..loaders.core.tables.paged import PagedTable


class Content(NamedTuple):
    digest: str  # of its rows and samples, whatever their encoding
    json_sizes: np.ndarray  # found on the way


def content_of(table: PagedTable, source: Source[Any]) -> Content:
    digest, sizes = xxhash.xxh3_128(), array("i")
    for rows in chain.from_iterable(map(json_rows, table.parts(source.schema().names))):
        digest.update(b"".join(rows.to_pylist()))
        sizes.frombytes(pc.binary_length(rows).to_numpy().tobytes())
    for column in (FRAMES, RATE, *map(hash_column, source.audio_columns())):
        for part in table.parts([column]):
            digest.update(part[column].to_numpy())
    return Content(digest.hexdigest(), np.asarray(sizes))


def json_rows(rows: pa.Table) -> Iterator[pa.Array]:
    """Each row as its JSON member, a thousand at a time."""
    for batch in rows.to_batches(1 << 10):
        try:
            yield pa.array(map(orjson.dumps, batch.to_pylist()), pa.binary())  # orjson's bytes take 4 kB each
        except TypeError as error:
            raise DataError(f"A column cannot be written as JSON ({error}). Remove it, or make it text.") from None
