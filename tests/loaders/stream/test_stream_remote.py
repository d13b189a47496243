"""Streams from S3, the web and the Hub: what they fetch, how they fail, and the cache."""

import json
import math
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from speechshards.loaders import DamageError, ShardStream, StorageError
from speechshards.loaders.stream.plan import shape
from support.proxy import FaultProxy, FileServer

SHARDS = r"GET .*\.tar"


def ids(batches):
    return [batch["id"] for batch in batches]


def eventually(condition):
    deadline = time.monotonic() + 10  # idle connections would outlast this
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def cached_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*.samples"))


@pytest.fixture
def web(large):
    with FileServer(large.path) as server, FaultProxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(shape, "WINDOW_BYTES", 2 << 20)  # for so few batches, a window grows to four times that


def test_ranks_fetch_each_byte_once_in_large_requests_and_list_nothing(large, bucket, s3_proxy):
    url, seen = large.upload(f"{bucket}/data"), []
    s3_proxy.requests.clear()
    for rank in range(3):
        batches = list(ShardStream(url, rank=rank, world_size=3, batch_seconds=60))
        assert ids(batches) == ids(ShardStream(large.path, rank=rank, world_size=3, batch_seconds=60))
        for batch in batches:
            large.check(batch)
            seen += batch["id"]
    assert sorted(seen) == large.ids
    assert s3_proxy.bytes_sent() <= 1.01 * large.size
    assert s3_proxy.bytes_sent(SHARDS) / len(s3_proxy.matching(SHARDS)) > 2e6
    assert len(s3_proxy.requests) == len(s3_proxy.matching(r"GET [^?]*\.(tar|json|parquet)$"))


@pytest.mark.parametrize("settings", [{"batch_size": 4}, {"max_duration": 7, "batch_size": 32}])
def test_requests_stay_large_with_a_head_start_or_a_filter(large, web, settings):
    assert ids(ShardStream(web.url, **settings)) == ids(ShardStream(large.path, **settings))
    assert web.bytes_sent() <= 1.1 * large.size
    assert web.bytes_sent(SHARDS) / len(web.matching(SHARDS)) > 2e6


def test_the_first_batch_does_not_wait_for_its_window(large, web):
    local, remote = (ShardStream(url, batch_size=8) for url in (large.path, web.url))
    next(iter(local))
    for stream in local, remote:
        stream.load_state_dict(local.state_dict())
    web.requests.clear()
    web.answer(403, times=math.inf, match=SHARDS, skip=8)
    assert ids(islice(remote, 1)) == ids(islice(local, 1))


def test_a_window_is_fetched_in_the_order_of_need(scattered):
    """All other requests hang, and there are more of them than can be under way at once."""
    expected, is_over = next(iter(ShardStream(scattered.path, batch_size=8)))["id"], threading.Event()
    needed = tuple(scattered.rows[utterance]["shard"].name for utterance in expected)

    class Server(FileServer):
        def serve(self, client):
            if client.path.endswith(".tar") and not client.path.endswith(needed) and not is_over.wait(20):
                is_over.set()
            super().serve(client)

    with Server(scattered.path) as server, ShardStream(server.url, batch_size=8) as stream:
        loop = iter(stream)
        assert next(loop)["id"] == expected and not is_over.is_set()
        is_over.set()
        loop.close()


def test_tables_are_fetched_side_by_side(small, large):
    both_asked = threading.Barrier(2, timeout=10)

    class Server(FileServer):
        def serve(self, client):
            if client.path.endswith(".parquet"):
                both_asked.wait()
            super().serve(client)

    with Server(small.path) as one, Server(large.path) as other:
        assert ShardStream([one.url, other.url], retry_seconds=0).utterances == len(small.ids) + len(large.ids)


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("world_size", [1, 2])
def test_a_late_restore_fetches_only_the_end(large, web, world_size):
    before = ShardStream(large.path, batch_size=8)
    seen = ids(islice(before, 40))
    for rank in range(world_size):
        after = ShardStream(web.url, batch_size=8, rank=rank, world_size=world_size)
        after.load_state_dict(before.state_dict())
        for batch in after:
            large.check(batch)
            seen.append(batch["id"])
    assert sorted(utterance for batch in seen for utterance in batch) == large.ids
    assert web.bytes_sent() < 0.35 * large.size


@pytest.mark.usefixtures("small_windows")
def test_fetching_stays_one_window_ahead(large, web):
    with ShardStream(web.url, batch_size=2, threads=1) as slow:
        loop = iter(slow)
        next(loop)
        assert eventually(lambda: web.bytes_sent() > 12 << 20)
    assert web.bytes_sent() < 20 << 20


def test_faults_are_ridden_out_and_an_outage_loses_nothing(small, bucket, s3_proxy):
    url, expected = small.upload(bucket), ids(ShardStream(small.path, batch_size=4))
    for status in 429, 500, 503:
        s3_proxy.answer(status, match=SHARDS)
    s3_proxy.cut(after=2000, times=3, match=SHARDS)
    s3_proxy.cut(match="index.json")
    assert ids(ShardStream(url, batch_size=4)) == expected

    impatient, delivered = ShardStream(url, batch_size=4, retry_seconds=0.1), []
    s3_proxy.cut(after=10, times=math.inf, match=small.shards[0].name)
    with pytest.raises(StorageError, match=f"{small.shards[0].name}: still failing"):
        delivered.extend(impatient)
    s3_proxy.heal()
    impatient.load_state_dict(impatient.state_dict())
    assert ids(delivered) + ids(impatient) == expected

    s3_proxy.answer(403, times=math.inf, match=SHARDS)
    with pytest.raises(StorageError, match="access denied"):
        list(ShardStream(url))


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("protocol", ["s3", "http"])
def test_leaving_early_frees_threads_and_connections_even_in_a_stall(large, web, protocol, request):
    url, proxy = web.url, web
    if protocol == "s3":
        proxy, url = request.getfixturevalue("s3_proxy"), large.upload(request.getfixturevalue("bucket"))
    before = set(proxy.connections)
    loop = iter(ShardStream(url, batch_size=2, shuffle=False))
    next(loop)
    assert eventually(lambda: proxy.bytes_sent(SHARDS) > 12e6)
    proxy.stall(after=10, times=math.inf, match=SHARDS)
    requests = len(proxy.requests)
    assert len(list(islice(loop, 30))) == 30  # into the second window, so the third is asked for
    assert eventually(lambda: len(proxy.requests) > requests)
    del loop
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("speechshards-")]
    assert eventually(lambda: proxy.connections <= before)


def test_the_hub_is_read_with_its_token_and_no_listing(small, tmp_path):
    for revision in "main", "v1":
        shutil.copytree(small.path, tmp_path / "datasets/me/speech/resolve" / revision)
    with FileServer(tmp_path) as server, FaultProxy(server.url) as hub:
        options = {"endpoint": hub.url, "token": "hf_hunter2"}
        for url in "hf://datasets/me/speech", "hf://datasets/me/speech@v1/":
            from_hub = ShardStream(url, storage_options=options)
            assert ids(from_hub) == ids(ShardStream(small.path))
            assert "hunter2" not in json.dumps(from_hub.state_dict())
    assert {request.path.split("/")[5] for request in hub.requests} == {"main", "v1"}
    assert {request.authorization for request in hub.requests} == {"Bearer hf_hunter2"}


def test_ranks_fill_one_cache_and_later_epochs_fetch_nothing(large, web, tmp_path):
    ranks = [ShardStream(web.url, rank=rank, world_size=3, cache_dir=tmp_path) for rank in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(ids, ranks))
    assert web.bytes_sent() <= 1.01 * large.size
    web.requests.clear()
    for batch in ranks[0]:
        large.check(batch)
    assert not web.requests


def test_a_cache_that_a_kill_left_behind_is_mended(large, web, tmp_path):
    list(ShardStream(web.url, cache_dir=tmp_path))
    cut, hollow, gone, *_ = sorted(tmp_path.glob("*.samples"))
    cut.write_bytes(cut.read_bytes()[:100_000])
    hollow.write_bytes(bytes(hollow.stat().st_size))
    gone.unlink()
    (tmp_path / "speechshards.usage").write_bytes(b"")
    for most_bytes in 0.3 * large.size, 0:
        web.requests.clear()
        for batch in ShardStream(web.url, cache_dir=tmp_path):
            large.check(batch)
        assert web.bytes_sent(SHARDS) <= most_bytes


def test_a_full_cache_keeps_its_limit_and_evicts_only_other_data(small, large, web, tmp_path):
    (tmp_path / "notes.txt").write_text("not ours")
    ranks = [ShardStream(web.url, rank=r, world_size=2, cache_dir=tmp_path, cache_size="30MB") for r in range(2)]
    for _ in range(2):
        web.requests.clear()
        with ThreadPoolExecutor() as pool:
            list(pool.map(ids, ranks))
        assert 20e6 < cached_bytes(tmp_path) <= 30e6
    assert web.bytes_sent() < 0.9 * large.size
    for batch in ShardStream(small.path, cache_dir=tmp_path, cache_size=2 * small.size):
        small.check(batch)
    assert 0.9 * small.size < cached_bytes(tmp_path) <= 2 * small.size
    assert (tmp_path / "notes.txt").exists()


def test_damage_in_the_store_is_not_kept_by_the_cache(small, tmp_path):
    shard = shutil.copytree(small.path, tmp_path / "copy") / "train" / small.shards[0].name
    shard.write_bytes(small.shards[0].read_bytes()[:-3000])
    with FileServer(tmp_path / "copy") as server:
        remote = ShardStream(server.url, cache_dir=tmp_path / "cache")
        with pytest.raises(DamageError, match=f"{server.url}/train/{shard.name}: utterance .* is cut off"):
            list(remote)
        shutil.copy(small.shards[0], shard)
        assert ids(remote) == ids(ShardStream(small.path))
