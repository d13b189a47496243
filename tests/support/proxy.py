"""Loopback HTTP servers for tests: a proxy that injects faults, and a file server that honours Range."""

import http.client
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PER_HOP = {"connection", "expect", "keep-alive", "transfer-encoding"}


@dataclass
class Request:
    method: str
    path: str
    range: str | None
    authorization: str | None
    sent: int = 0  # bytes of the reply's body


@dataclass
class _Fault:
    kind: str
    value: int
    times: float
    match: str
    headers: dict = field(default_factory=dict)
    skip: int = 0


def _cut_without_a_length(status, headers, data):
    return status, headers, None, data[: len(data) // 2]


def _capped(status, headers, data):
    if span := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", "")):
        data = data[: max(len(data) // 2, 10_000)]
        headers = headers | {"Content-Range": f"bytes {span[1]}-{int(span[1]) + len(data) - 1}/{span[2]}"}
    return status, headers, len(data), data


def _web_page(*_):
    page = b"<!DOCTYPE html><title>Back soon</title>"
    return 200, {"Content-Type": "text/html; charset=utf-8"}, len(page), page


def _flipped(status, headers, data):
    """Every 2 kB, so that whichever member is wanted has a wrong bit."""
    spoilt = bytearray(data)
    for position in range(min(len(data) // 2, 700), len(data), 2000):
        spoilt[position] ^= 4
    return status, headers, len(data), spoilt


SPOILERS = {
    "cut without a length": _cut_without_a_length,
    "capped": _capped,
    "web page": _web_page,
    "flipped": _flipped,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def serve(self):
        self.server.serve(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def start_reply(self, status, headers, size):
        self.send_response_only(status)
        for name, value in (headers | ({"Connection": "close"} if size is None else {"Content-Length": size})).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class LoopbackServer(ThreadingHTTPServer):
    """Serves at `url` for the length of a `with` block. `connections` holds those that are open."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections = set()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class FileServer(LoopbackServer):
    """Serves the files under `root`, and no listings."""

    def __init__(self, root, honour_range=True):
        super().__init__()
        self.root, self.honour_range = Path(root), honour_range

    def serve(self, client):
        path = self.root / unquote(urlsplit(client.path).path).lstrip("/")
        if not path.is_file():
            return client.start_reply(404, {}, 0)
        status, headers, start, size = 200, {}, 0, path.stat().st_size
        end = size
        if self.honour_range and (span := re.fullmatch(r"bytes=(\d+)-(\d*)", client.headers.get("Range", ""))):
            start, end = int(span[1]), min(int(span[2] or size) + 1, size)
            if start >= size:
                return client.start_reply(416, {}, 0)
            status, headers = 206, {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
        client.start_reply(status, headers, end - start)
        if client.command != "HEAD":
            with path.open("rb") as file:
                file.seek(start)
                client.wfile.write(file.read(end - start))
        return None


class FaultProxy(LoopbackServer):
    """Passes requests to `upstream`, each after `delay` seconds, and records them in `requests`.

        with FaultProxy(s3_server) as proxy:
            proxy.answer(503, times=2, match=r"GET .*\\.tar")
            ...  # give proxy.url to the client as its endpoint

    A fault hits the next `times` requests (`math.inf` for all) in whose "METHOD /path" the pattern `match` is found.
    """

    def __init__(self, upstream, delay=0.0):
        super().__init__()
        self.upstream, self.delay = urlsplit(upstream).netloc, delay
        self.requests = []
        self._faults = []
        self._lock = threading.Lock()

    def answer(self, status, times=1, match="", headers=None, skip=0):
        """Reply with `status` in the server's place, once `skip` matching requests have gone through."""
        self._faults.append(_Fault("answer", status, times, match, headers or {}, skip))

    def cut(self, after=0, times=1, match=""):
        """Close the connection after that many bytes of the reply's body. The server has acted by then."""
        self._faults.append(_Fault("cut", after, times, match))

    def stall(self, after=0, times=1, match=""):
        """Like `cut`, but fall silent until the client hangs up."""
        self._faults.append(_Fault("stall", after, times, match))

    def spoil(self, how, times=1, match="", skip=0):
        """Change the reply in a way that the client's HTTP library takes for a success. See `SPOILERS`."""
        self._faults.append(_Fault(how, 0, times, match, skip=skip))

    def heal(self):
        self._faults.clear()

    def matching(self, match=""):
        return [request for request in self.requests if re.search(match, f"{request.method} {request.path}")]

    def bytes_sent(self, match=""):
        return sum(request.sent for request in self.matching(match))

    def serve(self, client):
        request = Request(client.command, client.path, client.headers["Range"], client.headers["Authorization"])
        self.requests.append(request)
        body = client.rfile.read(int(client.headers.get("Content-Length", 0)))
        fault = self._next_fault(f"{request.method} {request.path}")
        self.closing.wait(self.delay)
        if fault and fault.kind == "answer":
            client.start_reply(fault.value, fault.headers, 0)
            return
        status, headers, size, data = self._forward(client, body)
        if fault and fault.kind in SPOILERS:
            (status, headers, size, data), fault = SPOILERS[fault.kind](status, headers, bytes(data)), None
            client.close_connection = size is None
            data = b"" if client.command == "HEAD" else data
        data = data[: fault.value] if fault else data
        request.sent = len(data)
        if not fault or fault.value:
            client.start_reply(status, headers, size)
            client.wfile.write(data)
        if fault:
            client.close_connection = True
            if fault.kind == "stall":
                client.rfile.read()

    def _next_fault(self, line):
        with self._lock:
            for fault in self._faults:
                if fault.times > 0 and re.search(fault.match, line):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.times -= 1
                        return fault
        return None

    def _forward(self, client, body):
        connection = http.client.HTTPConnection(self.upstream)
        try:
            # Host goes on unchanged, because S3 signatures cover it.
            headers = {name: value for name, value in client.headers.items() if name.lower() not in _PER_HOP}
            connection.request(client.command, client.path, body or None, headers)
            reply = connection.getresponse()
            data = reply.read()
        finally:
            connection.close()
        headers = {k: v for k, v in reply.getheaders() if k.lower() not in {*_PER_HOP, "content-length"}}
        return reply.status, headers, reply.getheader("Content-Length", len(data)), data
