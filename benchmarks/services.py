"""The stores and the cluster that benchmarks use, all on loopback."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import s3fs

from support.proxy import FaultProxy
from support.services import serve_s3


@contextmanager
def bucket(home: Path) -> Iterator[s3fs.S3FileSystem]:
    """Commands started meanwhile find an empty `s3://bench`."""
    home.mkdir()
    with serve_s3(home) as endpoint, patch.dict(os.environ, AWS_ENDPOINT_URL=endpoint):
        store = s3fs.S3FileSystem(endpoint_url=endpoint)
        store.mkdir("bench")
        yield store


@contextmanager
def slow_bucket(shards: Path, home: Path) -> Iterator[tuple[str, str]]:
    """The shards behind 50 ms a request: their `s3://` URL, and a plain HTTP one, since webdataset has no S3 client."""
    with bucket(home) as store, FaultProxy(os.environ["AWS_ENDPOINT_URL"], delay=0.05) as proxy:
        store.put(str(shards), "bench/shards", recursive=True)
        anyone_reads = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
        policy = {"Version": "2012-10-17", "Statement": [anyone_reads | {"Resource": "arn:aws:s3:::bench/*"}]}
        store.call_s3("put_bucket_policy", Bucket="bench", Policy=json.dumps(policy))
        with patch.dict(os.environ, AWS_ENDPOINT_URL=proxy.url):
            yield "s3://bench/shards", f"{proxy.url}/bench/shards"
