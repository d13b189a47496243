"""Casting, comparing and naming the values of columns."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...loaders.core.errors import DataError

_EXAMPLES = 5
_TEXT = (pa.string(), pa.large_string())


def conformed(values: pa.ChunkedArray, field: pa.Field, subject: str) -> pa.ChunkedArray:
    """Numbers do not become text or truth: 7 may have been 007, and 0.1 would be true."""
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values), field.type)])
    if field.type not in (*_TEXT, pa.bool_()) or values.type in (*_TEXT, field.type):
        with suppress(pa.ArrowException):
            return values.cast(field.type)
    raise DataError(
        f"{subject}: its column {field.name!r} holds {values.type}, but the dataset's holds {field.type}. "
        "Give it the same kind of values, or leave it out."
    )


def same_values(old: pa.ChunkedArray, new: pa.ChunkedArray) -> np.ndarray:
    """Null is the same as null, and so is NaN as NaN."""
    if pa.types.is_nested(old.type) or pa.types.is_null(old.type):
        return np.array([a == b for a, b in zip(old.to_pylist(), new.to_pylist(), strict=True)], bool)
    both_lack = pc.and_(old.is_null(nan_is_null=True), new.is_null(nan_is_null=True))
    return np.asarray(pc.or_(pc.equal(old, new).fill_null(False), both_lack))


def examples(ids: pa.ChunkedArray, count: int = 0) -> str:
    """`count` is how many there are, if these are not all."""
    more = max(count, len(ids)) - _EXAMPLES
    return ", ".join(map(repr, ids[:_EXAMPLES].to_pylist())) + (f" and {more:,} more" if more > 0 else "")
