"""Signed URLs, and tokens that expire."""

import pytest

from speechshards.converters import push, verify
from speechshards.loaders import ShardStream, StorageError, load_dataset
from speechshards.loaders.core.storage import open_folder
from support.corpora import make_shards

REPO = "tester/speech"
URL = f"hf://datasets/{REPO}"
SHARD = "train/audio_0.tar"


@pytest.fixture
def pushed(hub, tmp_path):
    make_shards(tmp_path, [0.5 + number % 7 for number in range(60)], shard_size="2MB")
    push(tmp_path, REPO, progress=False)
    hub.requests.clear()
    return tmp_path


def ids(stream):
    return sorted(each for batch in stream for each in batch["id"])


def test_each_shard_is_resolved_once(hub, pushed):
    stream, shards = ShardStream(URL, batch_seconds=20), len(list(pushed.glob("train/*.tar")))
    assert ids(stream) == ids(stream) == ids(ShardStream(pushed))
    assert len(hub.matching(r"/resolve/.*\.tar")) == shards < len(hub.matching("GET /lfs/")) / 2
    hub.requests.clear()
    assert len(list(load_dataset(REPO, split="train", streaming=True))) == 60
    assert len(hub.matching(r"/resolve/.*\.tar")) == shards


def test_an_expired_url_is_replaced(hub, pushed):
    folder, data = open_folder(URL), (pushed / SHARD).read_bytes()
    for _ in range(3):
        hub.requests.clear()
        assert [folder.read(SHARD, start, 100) for start in range(20)] == [data[n : n + 100] for n in range(20)]
        assert len(hub.matching("/resolve/")) <= 2
        hub.expire_signed_urls()


def test_a_store_that_refuses_fresh_urls_is_an_error(hub, pushed):
    hub.answer(403, 100, "GET /lfs/")
    with pytest.raises(StorageError, match="access denied"):
        open_folder(URL).read(SHARD, 0, 100)
    assert len(hub.matching("GET /lfs/")) == 2


def test_a_renewed_token_is_taken_up(hub, pushed, monkeypatch):
    stream, expected = ShardStream(URL), ids(ShardStream(pushed))
    loader = iter(load_dataset(REPO, split="train", streaming=True))
    next(loader)
    hub.token = "hf_renewed"
    monkeypatch.setenv("HF_TOKEN", hub.token)
    hub.expire_signed_urls()
    assert ids(stream) == expected and len(list(loader)) == 59
    verify(URL, workers=1)
