"""An S3 server on loopback: MinIO from $MINIO or PATH, or else moto's."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress

import fsspec
import pytest

from .proxy import FaultProxy


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def minio_binary():
    """None where moto stands in, which accepts any credentials."""
    return os.environ.get("MINIO") or shutil.which("minio")


@contextmanager
def serve_s3(home):
    """Yields the server's endpoint URL. Its data lies in the folder `home`, which is removed afterwards."""
    port = free_port()
    if minio := minio_binary():
        command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs", "data"]
        health = "minio/health/cluster"
    else:
        command, health = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], ""
    environment = os.environ | {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    endpoint, log = f"http://127.0.0.1:{port}", home / "server.log"
    with log.open("wb") as out, subprocess.Popen(command, cwd=home, env=environment, stdout=out, stderr=out) as server:
        try:
            if not _comes_up(server, f"{endpoint}/{health}"):
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            yield endpoint
        finally:
            server.kill()
    shutil.rmtree(home)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with serve_s3(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The `s3://` URL of an empty bucket, which this process and its children reach with no options."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    fsspec.filesystem("s3", endpoint_url=s3_server).mkdir(name)
    _use_endpoint(s3_server, monkeypatch)
    yield f"s3://{name}"
    _forget_default_clients()


@pytest.fixture
def s3_proxy(s3_server, bucket, monkeypatch):
    """A `FaultProxy` that `bucket` is reached through."""
    with FaultProxy(s3_server) as proxy:
        _use_endpoint(proxy.url, monkeypatch)
        yield proxy


def dask_cluster():
    """A scheduler and two worker processes. Left to its defaults, Dask would listen on every interface."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **loopback)


def _use_endpoint(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    _forget_default_clients()


def _forget_default_clients():
    """fsspec reuses clients, and each keeps the endpoint that the environment named at its start."""
    import s3fs

    for token, client in list(s3fs.S3FileSystem._cache.items()):
        if "endpoint_url" not in client.storage_options:
            del s3fs.S3FileSystem._cache[token]


def _comes_up(server, health_url):
    deadline = time.monotonic() + 120
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(health_url, timeout=5):
            return True
        time.sleep(0.05)
    return False
