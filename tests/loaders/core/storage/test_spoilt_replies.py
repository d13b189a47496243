"""Replies that look like a success and are not the file. None may count as damage, and real damage still must."""

import io
import json
import math
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

import numpy as np
import pytest
import soundfile
from datasets import Audio, Dataset

from speechshards.converters import convert as convert_loudly
from speechshards.converters import info, verify
from speechshards.loaders import DamageError, ShardStream, StorageError, load_dataset
from speechshards.loaders.core.storage import open_folder
from support.corpora import make_shards, read_shards, tree, upload
from support.proxy import SPOILERS, FaultProxy, FileServer, LoopbackServer

convert = partial(convert_loudly, workers=1, progress=False, skip_damaged=True)
each_spoiler = pytest.mark.parametrize("how", SPOILERS)


@pytest.fixture(params=["s3", "http"])
def serve(request):
    """Takes a folder, and gives its URL and the proxy that it is reached through."""

    def serve(local):
        if request.param == "s3":
            proxy = request.getfixturevalue("s3_proxy")
            return upload(local, f"{request.getfixturevalue('bucket')}/data"), proxy
        server = FileServer(local).__enter__()
        proxy = FaultProxy(server.url).__enter__()
        request.addfinalizer(lambda: (proxy.__exit__(), server.__exit__()))
        return proxy.url, proxy

    return serve


def streamed(url):
    return [(batch["id"], batch["audio"].tobytes()) for batch in ShardStream(url, "train", batch_seconds=10)]


@pytest.mark.slow
@each_spoiler
def test_every_reader_of_shards_fetches_again(how, serve, shards, tmp_path):
    local = shards / "swb"
    url, proxy = serve(local)
    convert("shards", local, tmp_path / "expected")
    readers = [
        lambda: streamed(url) == streamed(local),
        lambda: verify(url, workers=1),
        lambda: info(url).to_html(),
        lambda: convert("shards", url, tmp_path / "out") and tree(tmp_path / "out") == tree(tmp_path / "expected"),
        lambda: len(list(load_dataset(url, split="train", streaming=True))) == len(read_shards(local)["train"]),
    ]
    for read in readers:
        for name in (r"\.tar", r"\.parquet", r"index\.json"):
            proxy.spoil(how, 2, f"GET .*{name}")
        assert read()
        proxy.heal()


def test_a_server_that_caps_every_range_gives_the_whole(serve, shards):
    url, proxy = serve(shards / "swb")
    proxy.spoil("capped", math.inf, "GET .*(tar|parquet|json)$")
    assert streamed(url) == streamed(shards / "swb")


@pytest.mark.slow
@each_spoiler
@pytest.mark.parametrize("name", ["librispeech", "swb", "ksponspeech", "voicebank"])
def test_no_utterance_of_a_corpus_is_lost(how, name, corpora, shards, bucket, s3_proxy, tmp_path):
    url = upload(corpora / name, f"{bucket}/in")
    largest = max((corpora / name).rglob("*"), key=lambda path: path.stat().st_size).name
    s3_proxy.spoil(how, 1, f"GET .*/{largest}", skip=2)
    convert(name, url, tmp_path)
    assert len(s3_proxy.matching(f"GET .*/{largest}")) > 3
    assert tree(tmp_path) == tree(shards / name)


def test_audio_spoilt_inside_a_compressed_tar_is_not_kept(bucket, s3_proxy, tmp_path):
    """Stored blocks inflate whatever they hold, so only the checksum at the end shows the flipped bits."""
    samples, wav = np.random.default_rng(0).integers(-999, 999, 16000, np.int16), io.BytesIO()
    soundfile.write(wav, samples, 16000, format="WAV")
    (folder := tmp_path / "in").mkdir()
    with tarfile.open(folder / "test.tar.gz", "w:gz", compresslevel=0) as tar:
        for side in ("noisy", "clean"):
            (member := tarfile.TarInfo(f"{side}_testset_wav/p232_001.wav")).size = len(wav.getvalue())
            tar.addfile(member, io.BytesIO(wav.getvalue()))
    convert("voicebank", folder, tmp_path / "expected")
    convert("voicebank", url := upload(folder, f"{bucket}/in"), tmp_path / "rehearsal")
    for skip in range(len(s3_proxy.matching(r"GET .*\.gz"))):
        s3_proxy.spoil("flipped", 1, r"GET .*\.gz", skip)
        convert("voicebank", url, tmp_path / str(skip))
        assert tree(tmp_path / str(skip)) == tree(tmp_path / "expected")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["cut without a length", "web page", "flipped", 503])
def test_audio_that_a_dataset_refers_to_is_fetched_again(how, tmp_path):
    soundfile.write(tmp_path / "a.flac", np.random.default_rng(0).integers(-999, 999, 16000, np.int16), 16000)

    def rows(folder):
        return Dataset.from_dict({"audio": [f"{folder}/a.flac"], "text": ["a"]}).cast_column("audio", Audio())

    convert(rows(tmp_path), tmp_path / "expected")
    with FileServer(tmp_path) as server, FaultProxy(server.url) as proxy:
        proxy.answer(how, 2) if how == 503 else proxy.spoil(how, 2, "GET")
        convert(rows(proxy.url), tmp_path / "out")
    assert tree(tmp_path / "out") == tree(tmp_path / "expected")


def test_an_outage_under_a_long_recording_is_not_damage(bucket, s3_proxy, tmp_path, monkeypatch, capfd):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/long.wav", np.zeros(34 << 20, np.int16), 16000)
    (tmp_path / "in/train.json").write_text('{"audio_filepath": "long.wav", "offset": 2000, "duration": 1}')
    url = upload(tmp_path / "in", f"{bucket}/in")
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "0")
    s3_proxy.answer(503, math.inf, r"GET .*\.wav", skip=1)
    with pytest.raises(StorageError, match=r"long\.wav: still failing"):
        convert("manifest", f"{url}/train.json", tmp_path / "out")
    assert not capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("headers", [{"Content-Type": "text/html"}, None], ids=["empty", "page"])
def test_no_request_to_a_bucket_takes_a_web_page_for_its_answer(headers, corpora, bucket, s3_proxy, tmp_path):
    """A third of the requests fail. An empty answer is a true one for a removal, so that gets only the page."""

    def sometimes(client):
        if random.random() > 1 / 3 or (headers and client.command == "DELETE"):
            return serve(client)
        client.rfile.read(int(client.headers.get("Content-Length", 0)))
        page = b"" if headers else random.choice([b"<!DOCTYPE html><title>Soon</title>", b"<html><br>Soon</html>"])
        client.start_reply(
            200,
            {"Content-Type": "text/html", "ETag": '"1"'}
            if page and client.command == "HEAD"
            else {"Content-Type": "text/html"},
            len(page),
        )
        return client.command == "HEAD" or client.wfile.write(page)

    url, random = upload(corpora / "swb", f"{bucket}/in"), Random(0)
    convert("swb", url, tmp_path, split="dev")
    serve, s3_proxy.serve = s3_proxy.serve, sometimes
    convert("swb", url, f"{bucket}/out", split="dev")
    verify(f"{bucket}/out", workers=1)
    s3_proxy.serve, out = serve, open_folder(f"{bucket}/out")
    assert {entry.name: out.read(entry.name) for entry in out.walk()} == tree(tmp_path)


@pytest.mark.slow
def test_a_listing_goes_on_past_a_web_page(bucket, s3_proxy):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(open_folder(bucket).write, data=b""), names := {f"a+{n} b" for n in range(1001)}))
    s3_proxy.spoil("web page", 1, "continuation-token")
    assert {entry.name for entry in open_folder(bucket).walk()} == names
    assert len(s3_proxy.matching("continuation-token")) == 2
    open_folder(bucket).remove(*names)
    assert not list(open_folder(bucket).walk())


def test_a_web_page_does_not_give_a_file_its_size(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(16000), 16000)
    with FileServer(tmp_path) as server, FaultProxy(server.url) as proxy:
        proxy.spoil("web page", 3)
        assert open_folder(proxy.url).stat("a.wav").size == (tmp_path / "a.wav").stat().st_size


def test_a_web_page_that_stays_is_named(serve, shards):
    url, proxy = serve(shards / "swb")
    proxy.spoil("web page", math.inf, "GET")
    with pytest.raises(StorageError, match="answers with a web page"):
        ShardStream(url, "train", retry_seconds=0.2)


def test_damage_that_comes_back_is_damage(serve, shards, tmp_path):
    shard = shutil.copytree(shards / "swb", tmp_path / "in") / "train/audio_0.tar"
    shard.write_bytes(b"X" + shard.read_bytes()[1:])
    url, _ = serve(tmp_path / "in")
    for read in streamed, partial(verify, workers=1):
        with pytest.raises(DamageError, match="does not match its checksum"):
            read(url)
    assert len(convert("shards", url, tmp_path / "out").account.omissions) == 1


def test_signatures_are_sent_as_given(tmp_path):
    (tmp_path / "data").write_bytes(b"0123456789")
    signature = "?sig=a%2Fb%3D%7E%20c&x=*"
    with FileServer(tmp_path) as server, FaultProxy(server.url) as store, FaultProxy(server.url) as front:
        front.answer(302, math.inf, headers={"Location": f"{store.url}/data{signature}"})
        for folder in open_folder(front.url), open_folder(store.url + signature):
            assert (folder.read("data", 2, 3), folder.stat("data").size) == (b"234", 10)
    assert {request.path for request in store.requests} == {f"/data{signature}"}


def test_an_outage_of_the_credentials_is_waited_out(shards, bucket, s3_server, monkeypatch):
    def serve(client):
        asked.append(failing := len(asked) < 7)  # more often than the client itself tries
        expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        keys = {"AccessKeyId": "testkey", "SecretAccessKey": "testsecret123", "Token": "", "Expiration": expiry}
        client.start_reply(500 if failing else 200, {}, len(body := json.dumps(keys).encode()))
        client.wfile.write(body)

    url, asked = upload(shards / "swb", f"{bucket}/swb"), []
    monkeypatch.setattr("aiobotocore.utils.AioContainerMetadataFetcher.SLEEP_TIME", 0)
    with LoopbackServer() as endpoint:
        endpoint.serve = serve
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{endpoint.url}/credentials")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        assert streamed(url) == streamed(shards / "swb")
    assert sum(asked) == 7


@pytest.mark.parametrize("shard_size", ["500MB", "3MB"])
def test_a_shuffled_dataset_fetches_each_byte_about_once(shard_size, bucket, s3_proxy, tmp_path):
    make_shards(tmp_path, [1 + number % 5 for number in range(500)], audio="wav", shard_size=shard_size)
    rows = load_dataset(upload(tmp_path, f"{bucket}/data"), split="train", streaming=True).shuffle(seed=0)
    assert len({row["id"] for row in rows}) == 500
    assert s3_proxy.bytes_sent(r"GET .*\.tar") <= sum(path.stat().st_size for path in tmp_path.glob("train/*.tar"))
    assert len(s3_proxy.matching(r"GET .*\.tar")) < 200


@pytest.mark.parametrize("lacks", ["UploadPartCopy", "any copy"])
def test_a_store_that_cannot_copy_in_parts(lacks, bucket, s3_proxy):
    def refuse_copies(client):
        if "x-amz-copy-source" in client.headers and (lacks == "any copy" or "partNumber" in client.path):
            return client.start_reply(501, {}, 0)
        return serve(client)

    serve, s3_proxy.serve = s3_proxy.serve, refuse_copies
    folder, data = open_folder(bucket), np.random.default_rng(0).bytes(999_983) * 68
    folder.write("large", data)
    folder.move("large", "moved")
    assert bool(s3_proxy.matching("GET .*/large")) == (lacks == "any copy")
    assert [entry.name for entry in folder.walk()] == ["moved"] and folder.read("moved") == data
