"""The one policy for talking to services: what is worth another try, and for how long."""

import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from ..errors import MissingFileError, SpeechShardsError, StorageError

T = TypeVar("T")

_LONGEST_PAUSE = 15.0
_HOPELESS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)
_NETWORK_LIBRARIES = ("aiohttp", "aiobotocore", "botocore", "gcsfs", "http", "requests", "s3fs", "urllib")
_MISCONFIGURED = re.compile(r"Credential|Certificate|CertVerif|ParamValidation|InvalidURL|Profile|Offline")


def default_patience() -> float:
    return float(os.environ.get("SPEECHSHARDS_RETRY_SECONDS", 300))


def retry(action: Callable[[], T], what: str, seconds: float | None = None, stop: threading.Event | None = None) -> T:
    """Run `action`, backing off after passing faults for `seconds` or until `stop` is set. `what` names the target."""
    patience = default_patience() if seconds is None else seconds
    deadline: float | None = None
    pause = 0.05
    while True:
        try:
            return action()
        except SpeechShardsError:
            raise
        except Exception as error:
            if not _from_storage(error):
                raise
            deadline = deadline or time.monotonic() + patience
            left = deadline - time.monotonic()
            passing = _is_passing(error)
            wait = min(left, max(_requested_pause(error), pause * random.uniform(0.5, 1)))
            if not passing or left <= 0 or (stop or threading.Event()).wait(wait):
                # The original is dropped, because its text and arguments may hold credentials.
                raise explain(error, what, patience if passing else 0) from None
            pause = min(2 * pause, _LONGEST_PAUSE)


def explain(error: BaseException, what: str, tried_seconds: float = 0) -> StorageError:
    status = http_status(error)
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if status in (401, 403) or isinstance(error, PermissionError):
        return StorageError(f"{what}: access denied. Check your credentials and permissions.")
    if status == 404 or isinstance(error, FileNotFoundError | NotADirectoryError):
        return MissingFileError(f"{what}: not found. Check the path.")
    if tried_seconds:
        return StorageError(
            f"{what}: still failing after {tried_seconds:g} s of retries ({redact(cause)}). "
            "Check the service and the network, then run again."
        )
    return StorageError(f"{what}: {redact(cause)}. Mend that, then run again.")


def redact(text: str) -> str:
    """Remove user names, passwords and signed queries from every URL in `text`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)


def http_status(error: BaseException) -> int | None:
    for link in _chain(error):
        response = getattr(link, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(response, "status_code", None) or getattr(link, "status", getattr(link, "code", None))
        if isinstance(status, int) and status >= 400:
            return status
    return None


def _from_storage(error: BaseException) -> bool:
    families = (kind.__module__ for kind in type(error).__mro__)
    return isinstance(error, OSError) or any(module.startswith(_NETWORK_LIBRARIES) for module in families)


def _is_passing(error: BaseException) -> bool:
    if status := http_status(error):
        return status in (408, 429) or (status >= 500 and status not in (501, 507))
    chain = list(_chain(error))
    if any(_MISCONFIGURED.search(type(link).__name__) for link in chain):
        return False
    # Some file systems report a refused connection as a missing file, so the first cause decides.
    return not isinstance(chain[-1], _HOPELESS)


def _requested_pause(error: BaseException) -> float:
    for link in _chain(error):
        headers = getattr(getattr(link, "response", link), "headers", None) or {}
        if (seconds := str(headers.get("Retry-After", ""))).isdigit():
            return float(seconds)
    return 0


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
