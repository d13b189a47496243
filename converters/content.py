"""What a prepared split holds, whatever the formats that it is written in."""

from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import xxhash

from ..loaders.core.errors import DataError
from ..loaders.core.format import FRAMES, RATE, hash_column
from ..loaders.core.prepare import spooled, spooled_columns
from ..loaders.core.tables import Table


class Content(NamedTuple):
    digest: str  # of its rows and samples, whatever their encoding
    encoded: str  # of its audio's bytes, since copied files can change those and keep their samples
    json_sizes: np.ndarray  # found on the way


def content_of(table: Table, schema: pa.Schema, audio_columns: list[str]) -> Content:
    digest, encoded, sizes = xxhash.xxh3_128(), xxhash.xxh3_128(), array("i")
    for part in table.parts(schema.names):
        for row in json_rows(part):
            digest.update(row)
            sizes.append(len(row))
    for column in (FRAMES, RATE, *map(hash_column, audio_columns)):
        digest.update(table.column(column).to_numpy())
    if (places := spooled_columns(len(audio_columns)))[0] in table.schema.names:
        for part in table.parts(places):
            encoded.update(spooled(part, "checksum"))
    return Content(digest.hexdigest(), encoded.hexdigest(), np.asarray(sizes))


def json_rows(rows: pa.Table) -> Iterator[bytes]:
    """Each row as its JSON member."""
    try:
        for batch in rows.to_batches(1 << 10):
            yield from (bytes(memoryview(orjson.dumps(row))) for row in batch.to_pylist())  # orjson's take 4 kB each
    except TypeError as error:
        raise DataError(f"A column cannot be written as JSON ({error}). Remove it, or make it text.") from None
