"""Random orders that never change. NumPy's generators may between releases, and saved states must outlive those."""

import numpy as np
import xxhash


def random_bits(count: int, *key: object) -> np.ndarray:
    """`count` 64-bit words of SplitMix64, seeded by the text of `key`."""
    seed = np.uint64(xxhash.xxh3_64_intdigest(" ".join(map(str, key)).encode()))
    words = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + seed
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def permutation(count: int, *key: object) -> np.ndarray:
    return np.argsort(random_bits(count, *key), kind="stable")


def shuffle_blocks(edges: np.ndarray, *key: object) -> np.ndarray:
    """All rows, with the runs between `edges` in random order. It starts within a run, so cuts move between epochs."""
    order = permutation(len(edges) - 1, *key, "blocks")
    starts, sizes = edges[:-1][order], np.diff(edges)[order]
    rows = np.repeat((starts - (np.cumsum(sizes) - sizes)).astype(np.int32), sizes)
    rows += np.arange(len(rows), dtype=np.int32)
    return np.roll(rows, int(random_bits(1, *key, "start")[0]) % len(rows))
