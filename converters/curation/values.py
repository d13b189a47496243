"""Comparing and naming the values of columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_EXAMPLES = 5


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
