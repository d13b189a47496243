"""Working through a stream of items without holding it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def map_ahead[T, U](
    function: Callable[[T], U], items: Iterable[T], threads: int, ahead: int | None = None
) -> Iterator[U]:
    """`map` on threads, in order, holding only a few items at a time."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items, buffersize=ahead or 2 * threads)


def in_groups[T](items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    """Each group but the last has just reached `size`."""
    group: list[T] = []
    total = 0
    for item in items:
        group.append(item)
        if (total := total + size_of(item)) >= size:
            yield group
            group, total = [], 0
    if group:
        yield group
