"""Random orders that never change. NumPy's generators may between releases, and saved states must outlive those."""

import math

import numpy as np
import xxhash

_STRATA = 8


def random_bits(count: int, *key: object) -> np.ndarray:
    """`count` 64-bit words of SplitMix64, seeded by the text of `key`."""
    seed = np.uint64(xxhash.xxh3_64_intdigest(" ".join(map(str, key)).encode()))
    words = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + seed
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def stratified(count: int, *key: object) -> np.ndarray:
    """A random order of sorted items, in which any stretch has its share of the first, the middle and the last ones.

    The items are cut into a few strata. Each turn draws one from every stratum, and is shuffled.
    """
    strata = max(1, min(_STRATA, math.isqrt(count)))
    turns = -(-count // strata)
    draws = random_bits(strata * turns, *key, "draws").reshape(strata, turns).argsort()  # no two words are equal
    draws += turns * np.arange(strata)[:, None]
    places = random_bits(strata * turns, *key, "turns").reshape(turns, strata).argsort()
    order = np.take_along_axis(draws.T, places, 1).ravel()
    return order[order < count]
