"""Requests for a range of bytes over HTTP. What a server or a proxy sends in its place must never pass for the file."""

import re
from typing import NamedTuple

from ..errors import StorageError

_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(?:(\d+)|\*)")
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class Reply(NamedTuple):
    data: bytes  # from the start of the range, though perhaps not to its end
    file_size: int | None = None


def range_header(start: int, end: int | None) -> str:
    return f"bytes={start}-{'' if end is None else end - 1}"


def ranges_ignored(where: str) -> StorageError:
    return StorageError(f"{where}: the server ignores Range requests. Use one that honours them.")


def checked_reply(where: str, start: int, end: int | None, data: bytes, content_range: str, content_type: str) -> Reply:
    """Raises ConnectionError where another request may fare better."""
    given = _CONTENT_RANGE.fullmatch(content_range)
    is_page = content_type.startswith("text/html") and not given  # some servers call every unknown file HTML
    if is_page or (_WEB_PAGE.match(data) and not (given and start)):
        raise ConnectionError("the server answers with a web page, not with the file")
    if given and int(given[1]) == start and data:
        return Reply(data if end is None else data[: end - start], int(given[2]) if given[2] else None)
    if given or 0 < start >= len(data):
        raise ConnectionError("the reply does not hold the bytes that were asked for")
    if start or (end is not None and len(data) > end):
        raise ranges_ignored(where)
    return Reply(data, len(data))
