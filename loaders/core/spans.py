"""Putting many small things into a few large reads or tasks."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Span[F, T](NamedTuple):
    """One request."""

    file: F
    start: int
    end: int
    items: list[T]


def coalesce[F, T](
    items: Iterable[T], place: Callable[[T], tuple[F, int, int]], gap: int, limit: float = math.inf
) -> Iterator[Span[F, T]]:
    """`items` are in the order of their `place`: a file, a start and a size. A span reads through gaps of up to `gap`
    bytes, and takes in what starts within `limit` bytes of its own start.
    """
    file, start, end, held = None, 0, 0, list[T]()
    for item in items:
        its_file, its_start, size = place(item)
        if held and (its_file != file or its_start - end > gap or its_start - start >= limit):
            yield Span(file, start, end, held)  # type: ignore[arg-type]
            held = []
        if not held:
            file, start, end = its_file, its_start, 0
        held.append(item)
        end = max(end, its_start + size)
    if held:
        yield Span(file, start, end, held)  # type: ignore[arg-type]


def runs(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Where runs of items with about `limit` bytes each begin and end."""
    _, firsts = np.unique((np.cumsum(sizes) - sizes) // limit, return_index=True)
    return pairwise([*firsts.tolist(), len(sizes)])
