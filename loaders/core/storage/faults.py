"""What the errors of disks and of client libraries mean, and how to tell a user without showing credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import MissingFileError, StorageError

_HOPELESS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)
_CLIENT_LIBRARY = re.compile(r"aiohttp|(aio)?botocore|gcsfs|google\.auth|http|requests|s3fs|urllib")
_MISCONFIGURED = re.compile(r"Credential(?!Retrieval)|Certificate|CertVerif|ParamValidation|InvalidURL|Profile|Offline")
_XET_STATUS = re.compile(r"HTTP status (?:client|server) error \((\d{3}) ")  # hf_xet gives it only as text


def explain(error: BaseException, what: str) -> StorageError:
    status = http_status(error)
    if status in (401, 403) or isinstance(error, PermissionError):
        return StorageError(f"{what}: access denied. Check your credentials and permissions.")
    if any(type(link).__name__ == "NoSuchBucket" for link in _chain(error)):
        bucket = "/".join(what.split("/")[:3])
        return StorageError(f"{bucket}: no such bucket. Check its name and the endpoint, or create it.")
    if status == 404 or (isinstance(error, FileNotFoundError | NotADirectoryError) and not _is_misconfigured(error)):
        return MissingFileError(f"{what}: not found. Check the path.")
    return StorageError(f"{what}: {cause_of(error)}. Mend that, then run again.")


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explain(error, what) from None


def redact(text: str) -> str:
    """Remove user names, passwords and signed queries from every URL in `text`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)


def cause_of(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError) and error.__cause__:  # its text is only the path
        error = error.__cause__
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    status = http_status(error)
    return redact(f"HTTP {status}: {text}" if status and str(status) not in text else text).rstrip(". ")


def is_from_storage(error: BaseException) -> bool:
    return isinstance(error, OSError) or any(_CLIENT_LIBRARY.match(kind.__module__) for kind in type(error).__mro__)


def is_transient(error: BaseException) -> bool:
    chain = _chain(error)
    if not is_from_storage(error):
        return False
    if status := http_status(error):
        slow_upload = any("RequestTimeout" in str(link) for link in chain)  # S3 says this with a 400
        return slow_upload or status in (408, 429) or (status >= 500 and status not in (501, 507))
    if refused := [link for link in chain if type(link).__name__ == "RefreshError"]:  # of Google's credentials
        return bool(getattr(refused[0], "retryable", False))
    # Some file systems report a refused connection as a missing file, so the first cause decides.
    *_, first = filter(is_from_storage, chain)
    return not _is_misconfigured(error) and not isinstance(first, _HOPELESS)


def http_status(error: BaseException) -> int | None:
    if any(type(link).__module__ == "aiohttp.http_exceptions" for link in _chain(error)):
        return None  # aiohttp gives a reply that was cut off the status 400
    for link in _chain(error):
        if type(link) is OSError and str(link).startswith("Forbidden: "):  # all that gcsfs keeps of a 403
            return 403
        if stated := _XET_STATUS.search(str(link)):
            return int(stated[1])
        if isinstance(status := _reply(link)[0], int) and status >= 400:
            return status
    return None


def requested_pause(error: BaseException) -> float:
    for _, headers in map(_reply, _chain(error)):
        if (seconds := str(headers.get("retry-after", ""))).isdigit():
            return float(seconds)
        if exhausted := re.search(r"\br=0;\s*t=(\d+)", headers.get("ratelimit", "")):  # the Hub's way
            return float(exhausted[1])
    return 0


def _reply(error: BaseException) -> tuple[object, dict[str, str]]:
    """The status and the headers, wherever a library keeps them."""
    match getattr(error, "response", None):
        case {"ResponseMetadata": reply}:
            return reply.get("HTTPStatusCode"), reply.get("HTTPHeaders", {})
        case object(status_code=status, headers=headers):
            return status, headers
    return getattr(error, "status" if hasattr(error, "status") else "code", None), getattr(error, "headers", None) or {}


def _is_misconfigured(error: BaseException) -> bool:
    return any(_MISCONFIGURED.search(type(link).__name__) for link in _chain(error))


def _chain(error: BaseException | None) -> list[BaseException]:
    return [] if error is None else [error, *_chain(error.__cause__)]
