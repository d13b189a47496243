"""A folder on a web server."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from yarl import URL

from .client import connect, timeout
from .faults import redact
from .ranges import Reply, checked_reply, range_header
from .remote import RemoteFolder


class WebFolder(RemoteFolder):
    def _connect(self, silence: float) -> tuple[Any, str]:
        return connect_to_web(self.url + self._query, self._options, silence)

    def _get(self, fs: Any, path: str, start: int, end: int | None) -> Reply:
        return self._wait(fs, get_range(fs, fs.encode_url(path), start, end))

    def _info(self, fs: Any, path: str) -> dict[str, Any]:
        info = fs.info(path)
        if info.get("mimetype") != "text/html":
            return info
        if URL(info["url"]).path.endswith("/"):
            return {"type": "directory"}
        self._get(fs, path, 0, 64)  # it fails for as long as a web page stands in for the file
        return fs.info(path)


def connect_to_web(url: str, options: Mapping[str, Any], silence: float) -> tuple[Any, str]:
    """Credentials move from the URL, which fsspec logs, to the requests. Signatures hold only if sent as given."""
    parts, options = urlsplit(url), dict(options)
    login, _, host = parts.netloc.rpartition("@")
    if login:
        token = b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()).decode()
        options["headers"] = {"Authorization": f"Basic {token}", **options.get("headers", {})}
    client = {"timeout": timeout(silence), "trust_env": parts.scheme in getproxies(), "requote_redirect_url": False}
    if parts.query:
        client["middlewares"] = (_AddQuery(URL(f"{parts.scheme}://{host}"), parts.query),)
    options["client_kwargs"] = {**client, **options.get("client_kwargs", {})}
    return connect(f"{parts.scheme}://{host}{parts.path}", options)


async def get_range(fs: Any, url: URL, start: int, end: int | None, headers: Mapping[str, str] | None = None) -> Reply:
    asked = {"Range": range_header(start, end), "Accept-Encoding": "identity"}
    options = fs.kwargs | {"headers": {**fs.kwargs.get("headers", {}), **(headers or {}), **asked}}
    async with (await fs.set_session()).get(url, **options) as response:
        data = await response.read()
        response.raise_for_status()
    content_range = response.headers.get("Content-Range", "")
    return checked_reply(redact(str(url)), start, end, data, content_range, response.content_type)


@dataclass(frozen=True)
class _AddQuery:
    origin: URL
    query: str

    async def __call__(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        if request.url.origin() == self.origin and not request.url.query_string:
            request.url = URL(f"{request.url}?{self.query}", encoded=True)
        return await send(request)
