"""Every download here comes from a loopback server."""

import hashlib
import math
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from speechshards.loaders import DataError, StorageError
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.core.storage import Download, fetch, open_folder
from support.copies import flip, zip_of
from support.corpora import tree
from support.proxy import FaultProxy, FileServer, LoopbackServer

DATA = hashlib.shake_128().digest(600_000)
NAME = "corpus.tar.gz"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "0.3")


class PageServer(LoopbackServer):
    """Says 200 to everything, with no length."""

    def serve(self, client):
        kind = "text/html" if "html" in client.path else "application/json"
        client.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\nPlease log in.".encode())
        client.close_connection = True


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    for name, data in {"good": DATA, "wrong": flip(DATA, 1000), "short": DATA[:1000]}.items():
        (tmp_path / "site" / name).write_bytes(data)
    with FileServer(tmp_path / "site") as files, FaultProxy(files.url) as proxy:
        proxy.files = files
        yield proxy


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def archive(server, *mirrors):
    urls = [mirror if "://" in mirror else f"{server.url}/{mirror}" for mirror in mirrors]
    return Download(NAME, urls, len(DATA), f"sha256:{hashlib.sha256(DATA).hexdigest()}", "")


@pytest.fixture
def get(server, folder):
    def get(*mirrors):
        fetch(archive(server, *mirrors), open_folder(folder), progress=False)
        return tree(folder)

    return get


def test_cut_connections_are_continued(server, get):
    server.cut(after=70_000, times=math.inf)
    assert get("good") == {NAME: DATA}
    assert server.bytes_sent() == len(DATA) and len(server.requests) == 9


@pytest.mark.parametrize("how", ["capped", "cut without a length"])
def test_replies_that_stop_early_are_continued(server, get, how):
    server.spoil(how, 3)
    assert get("good") == {NAME: DATA}
    assert server.bytes_sent() == len(DATA)


def test_a_server_that_ignores_ranges(server, get):
    server.files.honour_range = False
    server.cut(after=300_000)
    server.cut(after=100_000)
    assert get("good") == {NAME: DATA}


def test_a_busy_or_silent_server_is_asked_again(server, get):
    server.answer(503, times=2)
    server.stall(after=1000)
    assert get("good") == {NAME: DATA}


def test_other_mirrors_come_before_waiting(server, get, monkeypatch):
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "300")
    server.answer(503, times=math.inf, match="busy")
    assert get("busy", "absent", "short", "wrong", "good") == {NAME: DATA}
    assert [request.path for request in server.requests] == ["/busy", "/absent", "/short", "/wrong", "/good"]


def test_wrong_bytes_are_never_kept(server, get, folder):
    with pytest.raises(StorageError) as raised:
        get("wrong", "short", "absent")
    for words in ("wrong: the download does not match", "short: offers 1000 bytes", "absent: not found"):
        assert words in str(raised.value)
    assert tree(folder) == {}


def test_half_a_file_is_kept_under_another_name_and_continued(server, get, folder):
    server.cut(after=250_000)
    server.answer(500, times=math.inf)
    with pytest.raises(StorageError, match="Run again to continue"):
        get("good")
    assert tree(folder) == {f"{NAME}.partial": DATA[:250_000]}
    server.heal()
    assert get("good") == {NAME: DATA}
    assert server.bytes_sent() == len(DATA)


@pytest.mark.parametrize("left", [b"other bytes", DATA + b"more"], ids=["wrong", "long"])
def test_a_bad_partial_file_is_started_again(get, folder, left):
    open_folder(folder).write(f"{NAME}.partial", left)
    assert get("good") == {NAME: DATA}


@pytest.mark.parametrize("kind", ["html", "json"])
def test_an_error_page_is_not_the_archive_and_spoils_nothing(server, get, folder, kind):
    with PageServer() as pages:
        with pytest.raises(StorageError, match="could not be downloaded"):
            get(f"{pages.url}/{kind}")
        assert NAME not in tree(folder)
        open_folder(folder).write(f"{NAME}.partial", DATA[:500_000])
        assert get(f"{pages.url}/{kind}", "good") == {NAME: DATA}
    assert server.bytes_sent() == 100_000


def test_callers_that_ask_at_once_share_one_download(server, folder):
    server.delay = 0.2
    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(fetch, archive(server, "good"), open_folder(folder), False) for _ in range(3)]:
            future.result()
    assert tree(folder) == {NAME: DATA} and len(server.requests) == 1


def test_into_a_remote_folder(server, tmp_path):
    fetch(archive(server, "good"), open_folder(url := f"memory://{tmp_path.name}"), progress=False)
    assert [entry.name for entry in open_folder(url).walk()] == [NAME]
    assert open_folder(url).read(NAME) == DATA
    open_folder(url).destroy()


@pytest.fixture
def publish(server, monkeypatch):
    """Serves a miniature's archives in place of the real ones, and returns the names that have been asked for."""

    def publish(copy):
        archives, downloads = copy.zipped(), source_type(copy.corpus).downloads

        def local(download):
            data = archives.get(download.name, b"?")
            checksum = f"md5:{hashlib.md5(data).hexdigest()}"
            return download._replace(urls=[f"{server.url}/{download.name}"], size=len(data), checksum=checksum)

        for name, data in archives.items():
            (server.files.root / name).write_bytes(data)
        monkeypatch.setattr(source_type(copy.corpus), "downloads", lambda self: list(map(local, downloads(self))))
        return lambda: sorted(request.path[1:] for request in server.requests)

    return publish


def test_only_the_requested_subset_is_fetched_and_only_once(librispeech, publish):
    asked = publish(librispeech)
    assert len(librispeech.convert(split="dev-clean", download=True).rows) == 10
    librispeech.convert(split="dev-clean", download=True)
    assert asked() == list(tree(librispeech.data)) == ["dev-clean.tar.gz"]


def test_half_an_archive_left_by_another_program_is_reported_and_left_alone(librispeech, publish):
    asked, files = publish(librispeech), {"dev-clean.tar.gz": librispeech.zipped()["dev-clean.tar.gz"][:200_000]}
    assert "the archive is cut off" in librispeech.put(files).refusal(split="dev-clean", download=True)
    assert tree(librispeech.data) == files and asked() == []


def test_unpacked_and_renamed_subsets_are_not_fetched(librispeech, publish):
    asked = publish(librispeech)
    librispeech.unpacked(lambda path: "dev-clean" in path and path)
    librispeech.packed(lambda name: "train" in name and f"old/{name.replace('-', '_')}")
    assert len(librispeech.convert(split=["dev-clean", "train-clean-100"], download=True).rows) == 30
    assert asked() == []


def test_switchboard_transcripts_are_fetched_but_not_its_audio(swb, publish, shards):
    asked = publish(swb)
    assert "catalog.ldc.upenn.edu" in swb.refusal(DataError, download=True)
    assert swb.packed(lambda name: "LDC" in name and name).convert(download=True).output == tree(shards / "swb")
    assert asked() == ["switchboard_word_alignments.tar.gz"]


def test_ksponspeech_says_where_to_apply(kspon):
    message = kspon.refusal(DataError, download=True)
    assert "aihub.or.kr" in message and "KsponSpeech_scripts.zip" in message


def test_voicebank_fetches_what_is_missing(voicebank, publish, shards):
    asked = publish(voicebank)
    voicebank.unpacked(lambda path: "clean_testset" in path and path).convert(split="test", download=True)
    assert asked() == ["logfiles.zip", "noisy_testset_wav.zip", "testset_txt.zip"]
    assert voicebank.convert(download=True).output == tree(shards / "voicebank")
    assert len(asked()) == 6


def test_the_bundle_needs_no_download(voicebank, publish):
    asked = publish(voicebank)
    voicebank.put({"DS_10283_2791.zip": zip_of(voicebank.zipped())}).convert(download=True)
    assert asked() == []


@pytest.mark.parametrize(("corpus", "count"), [("librispeech", 7), ("swb", 1), ("ksponspeech", 0), ("voicebank", 7)])
def test_published_addresses_use_https(folder, corpus, count):
    downloads = source_type(corpus)(folder).downloads()
    assert len(downloads) == count
    for download in downloads:
        assert len(download.urls) > 1 and {urlsplit(url).scheme for url in download.urls} == {"https"}
