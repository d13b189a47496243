"""The one policy for talking to services: what is worth another try, and for how long."""

import logging
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator

from ..errors import MissingFileError, OutageError, SpeechShardsError, StorageError, UsageError

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 15.0
_QUIET_PAUSE = 2.0  # longer ones are logged, so that an outage does not look like a hang
_HOPELESS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)
_NETWORK_LIBRARIES = (
    "aiohttp",
    "aiobotocore",
    "botocore",
    "gcsfs",
    "google.auth",
    "http",
    "requests",
    "s3fs",
    "urllib",
)
_XET_STATUS = re.compile(r"HTTP status (?:client|server) error \((\d{3}) ")  # hf_xet gives it only as text
_MISCONFIGURED = re.compile(r"Credential(?!Retrieval)|Certificate|CertVerif|ParamValidation|InvalidURL|Profile|Offline")


def default_patience() -> float:
    """For how long one operation is tried again."""
    setting = os.environ.get("SPEECHSHARDS_RETRY_SECONDS") or "300"
    try:
        return float(setting)
    except ValueError:
        raise UsageError(f"SPEECHSHARDS_RETRY_SECONDS is {setting!r}. Set it to a number of seconds.") from None


def longest_silence(seconds: float | None) -> float:
    """After this long without a byte, a connection counts as cut."""
    seconds = default_patience() if seconds is None else seconds
    return min(30.0, max(2.0, seconds / 2)) if seconds else 30.0


def retry[T](
    action: Callable[[], T], what: str, seconds: float | None = None, stop: threading.Event | None = None
) -> T:
    """Run `action`, backing off after passing faults for `seconds` or until `stop` is set. `what` names the target."""
    seconds, stop = default_patience() if seconds is None else seconds, stop or threading.Event()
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
            deadline = deadline or time.monotonic() + seconds
            left = deadline - time.monotonic()
            passing, cause = _is_passing(error), _cause(error)
            wait = min(left, max(_requested_pause(error), pause * random.uniform(0.5, 1)))
            failure = _gave_up(what, cause, seconds) if passing else explain(error, what)
        if passing and wait > _QUIET_PAUSE:
            log.warning(f"{what}: {cause}. Retrying for {left:.0f} s more.")
        if not passing or left <= 0 or stop.wait(wait):
            raise failure  # without the original, whose text and arguments may hold credentials
        pause = min(2 * pause, _LONGEST_PAUSE)


def explain(error: BaseException, what: str) -> StorageError:
    status = http_status(error)
    if status in (401, 403) or isinstance(error, PermissionError):
        return StorageError(f"{what}: access denied. Check your credentials and permissions.")
    if status == 404 or (isinstance(error, FileNotFoundError | NotADirectoryError) and not _is_misconfigured(error)):
        return MissingFileError(f"{what}: not found. Check the path.")
    return StorageError(f"{what}: {_cause(error)}. Mend that, then run again.")


def redact(text: str) -> str:
    """Remove user names, passwords and signed queries from every URL in `text`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)


def http_status(error: BaseException) -> int | None:
    if any(type(link).__module__ == "aiohttp.http_exceptions" for link in _chain(error)):
        return None  # aiohttp gives a reply that was cut off the status 400
    for link in _chain(error):
        if type(link) is OSError and str(link).startswith("Forbidden: "):  # all that gcsfs keeps of a 403
            return 403
        if stated := _XET_STATUS.search(str(link)):
            return int(stated[1])
        response = getattr(link, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(response, "status_code", None) or getattr(
                link, "status" if hasattr(link, "status") else "code", None
            )
        if isinstance(status, int) and status >= 400:
            return status
    return None


def _gave_up(what: str, cause: str, seconds: float) -> StorageError:
    return OutageError(
        f"{what}: still failing after {seconds:g} s of retries ({cause}). "
        "Check the service and the network, then run again."
    )


def _cause(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError) and error.__cause__:  # its text is only the path
        error = error.__cause__
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    status = http_status(error)
    return redact(f"HTTP {status}: {text}" if status and str(status) not in text else text).rstrip(". ")


def _from_storage(error: BaseException) -> bool:
    families = (kind.__module__ for kind in type(error).__mro__)
    return isinstance(error, OSError) or any(module.startswith(_NETWORK_LIBRARIES) for module in families)


def _is_misconfigured(error: BaseException) -> bool:
    return any(_MISCONFIGURED.search(type(link).__name__) for link in _chain(error))


def _is_passing(error: BaseException) -> bool:
    chain = list(_chain(error))
    if status := http_status(error):
        slow_upload = any("RequestTimeout" in str(link) for link in chain)  # S3 says this with a 400
        return slow_upload or status in (408, 429) or (status >= 500 and status not in (501, 507))
    if refused := [link for link in chain if type(link).__name__ == "RefreshError"]:  # of Google's credentials
        return bool(getattr(refused[0], "retryable", False))
    # Some file systems report a refused connection as a missing file, so the first cause decides.
    return not _is_misconfigured(error) and not isinstance(chain[-1], _HOPELESS)


def _requested_pause(error: BaseException) -> float:
    for link in _chain(error):
        response = getattr(link, "response", link)
        if isinstance(response, dict):
            headers = response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        else:
            headers = getattr(response, "headers", None) or {}
        if (seconds := str(headers.get("retry-after", ""))).isdigit():
            return float(seconds)
        if exhausted := re.search(r"\br=0;\s*t=(\d+)", headers.get("ratelimit", "")):  # the Hub's way
            return float(exhausted[1])
    return 0


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
