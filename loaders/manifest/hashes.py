"""The list of sample hashes that exports still write. Nothing reads it."""

from collections.abc import Iterable

import numpy as np

HASHES_SIDECAR = "speechshards-license.hashes"


def encode_hashes(parts: Iterable[np.ndarray]) -> bytes:
    return np.sort(np.concatenate([np.empty(0, "<u8"), *parts], dtype="<u8")).tobytes()
