"""Cutting a run of utterances, longest first, into batches, as version 1 did."""

import heapq
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class OldLimits:
    rows: int | None
    samples: int | None  # of the padded batch

    def capacity(self, lengths: np.ndarray) -> np.ndarray:
        """How many rows fit in a batch whose longest row has each of these lengths. One always does."""
        fit = np.maximum(lengths, 1, dtype=np.int64)
        np.floor_divide(self.samples or 2**62, fit, out=fit)
        return fit.clip(1, min(self.rows or _UNLIMITED, _UNLIMITED), out=fit)


def fewest_cuts(lengths: np.ndarray, limits: OldLimits) -> list[int]:
    """The edges of batches that are filled in turn. As `lengths` descend, no cutting gives fewer."""
    capacity, edges, position, end = limits.capacity(lengths).data, [], 0, len(lengths)
    while position < end:
        edges.append(position)
        position += capacity[position]
    return [*edges, end]


def fewest_count(lengths: np.ndarray, limits: OldLimits) -> int:
    return len(fewest_cuts(lengths, limits)) - 1


def thrifty_count(lengths: np.ndarray, limits: OldLimits) -> int:
    """The fewest batches or, where those pad much, a tenth more. A `batch_size` asks for full batches, so adds none."""
    edges = np.array(fewest_cuts(lengths, limits))
    count, padded = len(edges) - 1, int(np.diff(edges) @ lengths[edges[:-1]])
    is_wasteful = not limits.rows and 25 * (padded - int(lengths.sum())) > padded  # over 4%
    return min(len(lengths), count + count // 10) if is_wasteful else count


def cut(lengths: np.ndarray, limits: OldLimits, count: int) -> list[int]:
    """The edges of exactly `count` batches: at least the fewest possible, and at most one for each row."""
    lengths = lengths.astype(np.int64)
    capacity, totals = limits.capacity(lengths), np.concatenate([[0], np.cumsum(lengths)])

    def halve(start: int, end: int) -> int:
        middles = np.arange(start + 1, end)
        middles = middles[(middles - start <= capacity[start]) & (end - middles <= capacity[middles])]
        larger = np.maximum((middles - start) * lengths[start], (end - middles) * lengths[middles])
        return int(middles[larger.argmin()])

    def most_padded_first(start: int, end: int) -> tuple[int, int, int, int]:
        return int(totals[end] - totals[start] - (end - start) * lengths[start]), start - end, start, end

    edges = fewest_cuts(lengths, limits)
    if len(edges) > 2:  # the last batch holds what was left over, which may be next to nothing
        edges[-2] = halve(edges[-3], edges[-1])
    if len(edges) <= count:
        batches = [most_padded_first(start, end) for start, end in pairwise(edges) if end - start > 1]
        heapq.heapify(batches)
        while len(edges) <= count:
            *_, start, end = heapq.heappop(batches)
            edges.append(middle := halve(start, end))
            for first, last in (start, middle), (middle, end):
                if last - first > 1:
                    heapq.heappush(batches, most_padded_first(first, last))
    return sorted(edges)
