"""Remote bytes can be spoilt on their way, so damage counts only once it has come back."""

from collections.abc import Callable, Iterator

from ..errors import DamageError

REFETCHES = 2


class Fetchable:
    """A folder or a file."""

    __slots__ = ()

    def forget_fetched(self) -> bool:
        """So that the next read asks the store again. False if none of it is remote."""
        raise NotImplementedError

    def refetching[T](self, read: Callable[[], T]) -> T:
        """Call `read`, and again if it raises a `DamageError` that another fetch might mend."""
        turns = fetches(self)
        next(turns)
        while True:
            try:
                return read()
            except DamageError:
                if not next(turns, False):
                    raise


def fetches(origin: Fetchable | None = None) -> Iterator[bool]:
    """A turn for the first read, and for each further one that is worth making. Leave the loop once the data is whole.

    Without `origin`, the data counts as remote.
    """
    yield True
    for _ in range(REFETCHES):
        if origin and not origin.forget_fetched():
            return
        yield True
