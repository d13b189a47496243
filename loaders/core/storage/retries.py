"""The one policy for trying again: after a transient fault, and before remote bytes count as damaged."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from ..errors import DamageError, OutageError, UsageError
from .faults import cause_of, explain, is_from_storage, is_transient, requested_pause

log = logging.getLogger(__name__)

_REFETCHES = 2
_QUIET_PAUSE = 2.0  # longer ones are logged, so that an outage does not look like a hang


def patience(seconds: float | None = None) -> float:
    """For how long one operation is tried again."""
    setting = os.environ.get("SPEECHSHARDS_RETRY_SECONDS") or "300"
    try:
        return float(setting) if seconds is None else seconds
    except ValueError:
        raise UsageError(f"SPEECHSHARDS_RETRY_SECONDS is {setting!r}. Set it to a number of seconds.") from None


def longest_silence(seconds: float | None) -> float:
    """After this long without a byte, a connection counts as cut."""
    return min(30.0, max(2.0, patience(seconds) / 2 or 30.0))


def retry[T](
    action: Callable[[], T], what: str, seconds: float | None = None, stop: threading.Event | None = None
) -> T:
    """Run `action`, backing off after transient faults for `seconds` or until `stop` is set. `what` is its target."""
    from tenacity import Retrying, retry_if_exception, wait_exponential, wait_random_exponential

    limit, stopped = patience(seconds), stop or threading.Event()
    deadline = cache(lambda: time.monotonic() + limit)  # from the first fault, since an upload can take longer
    back_off = wait_exponential(0.025, 7.5) + wait_random_exponential(0.025, 7.5)

    def pause(state: Any) -> float:
        error, left = state.outcome.exception(), deadline() - time.monotonic()
        if (wait := min(left, max(requested_pause(error), back_off(state)))) > _QUIET_PAUSE:
            log.warning(f"{what}: {cause_of(error)}. Retrying for {left:.0f} s more.")
        return wait

    def is_over(state: Any) -> bool:
        return state.upcoming_sleep <= 0 or stopped.wait(state.upcoming_sleep)

    try:
        return Retrying(lambda _: None, is_over, pause, retry_if_exception(is_transient), reraise=True)(action)
    except Exception as error:
        if not is_from_storage(error):
            raise
        outage = f"still failing after {limit:g} s of retries ({cause_of(error)}). Check the service and the network"
        failure = OutageError(f"{what}: {outage}, then run again.") if is_transient(error) else explain(error, what)
    raise failure  # without the original, whose text and arguments may hold credentials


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
    for _ in range(_REFETCHES):
        if origin and not origin.forget_fetched():
            return
        yield True
