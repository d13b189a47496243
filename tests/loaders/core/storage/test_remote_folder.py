"""Buckets and web servers behind `Folder`, with faults injected on loopback."""

import logging
import math
import multiprocessing
import pickle
import random
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from speechshards.loaders.core.errors import DamageError, MissingFileError, StorageError, UsageError
from speechshards.loaders.core.storage import open_folder, open_untrusted, retry
from support.proxy import FaultProxy, FileServer
from support.services import free_port, minio_binary

DATA = bytes(range(256)) * 1000
LARGE = random.Random(0).randbytes(999_983) * 68  # three parts


@pytest.fixture
def web(tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    (tmp_path / "empty").touch()
    with FileServer(tmp_path) as server, FaultProxy(server.url) as proxy:
        yield proxy


@pytest.fixture(params=["s3", "http"])
def store(request):
    """A URL that holds `data` and `empty`, and the proxy that it is reached through."""
    if request.param == "http":
        proxy = request.getfixturevalue("web")
        return proxy.url, proxy
    proxy, url = request.getfixturevalue("s3_proxy"), request.getfixturevalue("bucket")
    open_folder(url).write("data", DATA)
    open_folder(url).write("empty", b"")
    proxy.requests.clear()
    return url, proxy


class Pauses(threading.Event):
    """As a folder's `stop`, it records the pauses between tries in place of taking them."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return False


def test_reads_take_one_request_each(store):
    url, proxy = store
    folder = open_folder(url)
    for start, size in (0, None), (0, 10), (1000, 5), (7, None), (len(DATA) - 3, 10), (len(DATA) + 5, 10):
        assert folder.read("data", start, size) == DATA[start:][:size]
    assert folder.read("empty") == b""
    assert len(proxy.requests) == 7
    assert folder.stat("data").size == len(DATA)
    assert folder.stat("absent") is None


def test_passing_faults_are_retried_with_growing_pauses(store):
    url, proxy = store
    folder = open_folder(url)
    folder.stop = Pauses()
    for status in 500, 502, 503, 429:
        proxy.answer(status)
    proxy.cut(after=1000)
    proxy.answer(429, headers={"Retry-After": "7"})
    assert folder.read("data", 5, 100_000) == DATA[5:100_005]
    assert len(proxy.requests) == 7
    assert folder.stop.seconds[:5] == sorted(folder.stop.seconds[:5])
    assert folder.stop.seconds[5] == 7


@pytest.mark.slow
@pytest.mark.parametrize("after", [0, 1000])
def test_a_stalled_connection_times_out(store, after):
    url, proxy = store
    proxy.stall(after=after)
    assert open_folder(url, retry_seconds=4).read("data") == DATA
    assert len(proxy.requests) >= 2


@pytest.mark.slow
def test_an_outage_ends_in_an_error_and_is_never_a_missing_file(store):
    url, proxy = store
    folder = open_folder(url, retry_seconds=0.1)
    proxy.answer(503, times=math.inf)
    for action in folder.read, folder.stat:
        with pytest.raises(StorageError, match=r"/data: still failing after 0.1 s .*503"):
            action("data")
    with pytest.raises(StorageError, match="still failing"):
        open_folder(f"http://127.0.0.1:{free_port()}", retry_seconds=0).stat("data")


def test_refusals_fail_at_once(store):
    url, proxy = store
    folder = open_folder(url)
    with pytest.raises(MissingFileError, match="/absent: not found"):
        folder.read("absent")
    proxy.answer(403)
    with pytest.raises(StorageError, match="/data: access denied"):
        folder.read("data")
    assert len(proxy.requests) == 2


def test_a_refusal_in_the_words_of_gcsfs_fails_at_once():
    def refuse():
        raise OSError("Forbidden: b/bucket/o/index.json\nThe caller does not have storage.objects.get access")

    with pytest.raises(StorageError, match="access denied"):
        retry(refuse, "gs://bucket/index.json", seconds=0.1)


def test_a_server_that_ignores_ranges_is_refused(tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    with FileServer(tmp_path, honour_range=False) as server, pytest.raises(StorageError, match="ignores Range"):
        open_folder(server.url).read("data", 10, 10)


@pytest.mark.parametrize("status", [400, 403, 404, 503])
def test_credentials_in_a_url_are_sent_but_never_shown(web, status, caplog):
    caplog.set_level(logging.DEBUG)
    folder = open_folder(web.url.replace("//", "//me:hunter2@") + "?sig=hunter2%2B", retry_seconds=0)
    assert folder.read("data") == DATA
    assert web.requests[0].path == "/data?sig=hunter2%2B"
    assert web.requests[0].authorization == "Basic bWU6aHVudGVyMg=="
    web.answer(status)
    with pytest.raises(StorageError) as caught:
        folder.read("data")
    assert caught.value.__context__ is None
    assert "hunter2" not in "".join([repr(folder), caplog.text, *traceback.format_exception(caught.value)])


def test_keys_in_a_bucket_url_are_refused_unseen():
    with pytest.raises(UsageError, match="cannot hold credentials") as caught:
        open_folder("s3://key:hunt/er2@bucket/data")
    assert "hunt" not in str(caught.value)


@pytest.mark.skipif(not minio_binary(), reason="moto accepts any key")
def test_a_wrong_key_is_access_denied(bucket):
    with pytest.raises(StorageError, match="access denied") as caught:
        open_folder(bucket, {"key": "testkey", "secret": "hunter2"}).read("data")
    assert "hunter2" not in str(caught.value)


def test_wrong_options_and_protocols_are_named(bucket):
    with pytest.raises(UsageError, match=r"'endpoint'.*storage_options"):
        open_folder(bucket, {"endpoint": "x"}).read("data")
    with pytest.raises(UsageError, match="s4"):
        open_folder("s4://bucket").read("data")


@pytest.mark.parametrize("kind", ["S3", "any store"])
def test_writing_listing_moving_and_removing(kind, bucket):
    root = open_folder(bucket if kind == "S3" else bucket.replace("s3:", "memory:"))
    folder = root / "out[1] é"
    for name in "out1 é/kept", "out[1] é2/kept":
        root.write(name, b"kept")
    folder.write("a/one", b"1")
    with folder.create("two") as file:
        file.write(b"22")
    with pytest.raises(KeyError), folder.create("never"):
        raise KeyError
    stamp = folder.stat("two").stamp
    assert folder.read("two") == b"22"
    folder.write("two", b"33")
    assert folder.stat("two").stamp != stamp or kind != "S3"  # the store in memory tells no time of change
    assert folder.stat("a") is None
    folder.move("a/one", "b/one")
    assert {entry.name: entry.size for entry in folder.walk()} == {"b/one": 1, "two": 2}
    folder.remove("two", "absent")
    assert [entry.name for entry in folder.walk()] == ["b/one"]
    folder.destroy()
    assert sorted(entry.name for entry in root.walk()) == ["out1 é/kept", "out[1] é2/kept"]
    root.destroy()
    root.write("again", b"the bucket is still there")


@pytest.fixture
def large(bucket, s3_proxy):
    return open_folder(bucket)


def upload(folder, name, data):
    with folder.create(name) as file:
        file.write(data)


def test_a_large_file_survives_faults_or_leaves_nothing(large, s3_proxy):
    s3_proxy.answer(503, match="PUT .*partNumber=2")
    upload(large, "large", LARGE)
    s3_proxy.cut(match="PUT .*/moved")
    large.move("large", "moved")
    assert large.read("moved") == LARGE

    s3_proxy.answer(403, match="PUT .*partNumber=2")
    with pytest.raises(StorageError, match="access denied"):
        upload(large, "half", LARGE)
    assert [entry.name for entry in large.walk()] == ["moved"]
    assert s3_proxy.matching("DELETE .*/half.*uploadId")


def test_parts_go_side_by_side_and_only_a_failed_one_goes_again(large, s3_proxy):
    def later_parts():
        return s3_proxy.matching("PUT .*partNumber=[23]")

    s3_proxy.answer(503, times=math.inf, match="PUT .*partNumber=1")
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(upload, large, "large", LARGE)
        while len(later_parts()) < 2 and not wait([sending], 0.01).done:
            pass
        s3_proxy.heal()
        sending.result()
    assert len(later_parts()) == 2

    upload(large, "other", LARGE[::-1])
    s3_proxy.cut(match="POST .*uploadId")
    large.move("large", "other")
    assert large.read("other") == LARGE


def test_finding_nothing_takes_one_request(bucket, s3_proxy):
    folder = open_folder(f"{bucket}/absent")
    assert (folder.stat("file"), list(folder.walk()), open_folder(bucket).stat("")) == (None, [], None)
    assert len(s3_proxy.requests) == 2


@pytest.mark.parametrize(("is_refused", "single_requests"), [(False, 0), (True, 40)])
def test_many_files_are_removed_at_once_where_the_store_can(is_refused, single_requests, bucket, s3_proxy):
    folder, names = open_folder(f"{bucket}/in"), ["a&<b>", "c/d é", "*", *map(str, range(37))]
    for name in *names, "kept":
        folder.write(name, b"")
    s3_proxy.answer(501, times=is_refused, match="POST .*delete")
    folder.remove(*names)
    assert [entry.name for entry in folder.walk()] == ["kept"]
    assert len(s3_proxy.matching("DELETE")) == single_requests


def test_a_used_folder_works_after_a_fork_and_a_pickle(store):
    folder = open_folder(store[0])
    assert folder.read("data") == DATA
    assert pickle.loads(pickle.dumps(folder)).read("data") == DATA
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(folder.read("data", 0, 9)), daemon=True)
    child.start()
    assert results.get(timeout=60) == DATA[:9]
    child.join()


def test_credentials_follow_data_only_to_their_own_host(web):
    home = open_folder(web.url.replace("//", "//me:hunter2@") + "/a/b?sig=1", {"headers": {"X-Key": "1"}})
    with FaultProxy(f"http://{web.upstream}") as other:
        for url in web.url, f"{home.url}/../..", other.url:
            assert open_untrusted(url, home, {"headers": {"Authorization": "Key"}}).read("data") == DATA
    assert [(each.path, each.authorization) for each in web.requests] == [("/data?sig=1", "Basic bWU6aHVudGVyMg==")] * 2
    assert [(each.path, each.authorization) for each in other.requests] == [("/data", None)]


@pytest.mark.parametrize("url", ["memory://a", "zip://a::s3://b", "s3://a::memory://b"])
def test_data_can_name_only_plain_urls(url, tmp_path):
    with pytest.raises(DamageError, match="is not a path, or a URL"):
        open_untrusted(url, open_folder(tmp_path))


def test_a_path_as_a_file(store):
    parent, name = open_folder(f"{store[0]}/data").as_file()
    assert (parent.url, name, parent.stat(name).size) == (store[0], "data", len(DATA))
    parent, name = parent.as_file()
    assert (parent.url, parent.stat(name)) == (store[0], None)
