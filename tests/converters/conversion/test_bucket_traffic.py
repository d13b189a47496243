"""Audio goes to a bucket once, where this machine has room for it, and gets there all the same where it has none."""

import errno
import math
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from speechshards.loaders.corpus import open_folder
from support.corpora import CLI, tree

convert = partial(convert_loudly, workers=1, progress=False, shard_size="150kB")
AUDIO = r"\.(audio|tar|flac|wav)\b|/archives/|/tars/"


def download(url):
    folder = open_folder(url)
    return {entry.name: folder.read(entry.name) for entry in folder.walk()}


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def audio_size(files):
    return sum(len(data) for name, data in files.items() if name.endswith((".tar", ".flac", ".wav")))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHSHARDS_SCRATCH", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def uploads(s3_proxy):
    """The path and the size of each request that carries data."""

    def counting(client):
        if size := int(client.headers.get("Content-Length", 0)):
            seen.append((client.path, size))
        serve(client)

    seen, serve = [], s3_proxy.serve
    s3_proxy.serve = counting
    return seen


@pytest.fixture(scope="module")
def expected(corpora, tmp_path_factory):
    convert("swb", corpora / "swb", out := tmp_path_factory.mktemp("out"))
    return tree(out)


def kill_at_fourth_shard(corpora, out, proxy):
    proxy.answer(503, times=math.inf, match=r"PUT .*\.tar$", skip=3)
    arguments = ["convert", "swb", corpora / "swb", out, "--shard-size", "150kB", "--workers", "1"]
    with subprocess.Popen([*CLI, *arguments]) as run:
        while len(proxy.matching(r"PUT .*\.tar$")) < 4 and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    proxy.heal()


@pytest.mark.parametrize(
    ("name", "to", "workers"), [("swb", "webdataset", 2), ("librispeech", "nemo", 1), ("voicebank", "webdataset", 1)]
)
def test_audio_goes_up_once_and_never_comes_down(name, to, workers, corpora, bucket, s3_proxy, uploads, scratch):
    data = corpora / name
    if name == "voicebank":  # with zips that have to be taken out of another
        data = shutil.make_archive(scratch.parent / "in/bundle", "zip", data)
    convert(name, data, f"{bucket}/out", to=to, workers=workers)
    assert s3_proxy.bytes_sent(f"GET .*({AUDIO})") == 0
    sent, files = sum(size for _, size in uploads), download(f"{bucket}/out")
    assert audio_size(files) < sent < 1.02 * sum(map(len, files.values())) + 10_000
    assert not files_in(scratch)


def test_an_append_sends_only_the_new_audio(corpora, bucket, s3_proxy, uploads):
    convert("swb", corpora / "swb", f"{bucket}/out", split="train", limit=3)
    before = download(f"{bucket}/out")
    uploads.clear(), s3_proxy.requests.clear()
    convert("swb", corpora / "swb", f"{bucket}/out", split="train", append=True)
    assert s3_proxy.bytes_sent(f"GET .*({AUDIO})") == 0
    sent = sum(size for path, size in uploads if path.endswith((".tar", ".audio")))
    assert 0 < sent == audio_size(download(f"{bucket}/out")) - audio_size(before)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["here", "on another machine", "on a cluster", "with a full disk"])
def test_a_rerun_keeps_the_shards_that_went_up(then, corpora, expected, bucket, s3_proxy, uploads, scratch):
    kill_at_fourth_shard(corpora, out := f"{bucket}/out", s3_proxy)
    (home,) = scratch.iterdir()
    assert home.stat().st_mode & 0o777 == 0o700
    spool = {path.name for path in home.rglob("*.audio")}
    assert spool
    if then == "on another machine":
        shutil.rmtree(scratch)
    uploads.clear()
    with ThreadPoolExecutor(1) as executor, pytest.MonkeyPatch.context() as patch:
        if then == "with a full disk":
            patch.setattr(shutil, "disk_usage", lambda _, usage=shutil.disk_usage: usage("/")._replace(free=0))
        convert("swb", corpora / "swb", out, executor=executor if then == "on a cluster" else None)
    sent = [path.rpartition("/")[2] for path, _ in uploads]
    assert sum(name.endswith(".tar") for name in sent) == sum(name.endswith(".tar") for name in expected) - 3
    moved = sorted(name for name in sent if name.endswith(".audio"))
    assert moved == (sorted(spool) if then in ("on a cluster", "with a full disk") else [])
    assert download(out) == expected
    assert not files_in(scratch)


def test_a_disk_that_fills_up_overflows_into_the_bucket(corpora, shards, bucket, uploads, scratch, monkeypatch):
    def under_quota(source, target, replace=os.replace):
        if str(target).startswith(str(scratch)) and list(scratch.rglob("*.audio")):
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        replace(source, target)

    monkeypatch.setattr(os, "replace", under_quota)
    convert("librispeech", corpora / "librispeech", f"{bucket}/out", shard_size=None)
    files = download(f"{bucket}/out")
    assert files == tree(shards / "librispeech")
    assert 0 < sum(size for path, size in uploads if path.endswith(".audio")) < 0.9 * audio_size(files)


@pytest.mark.parametrize("cause", ["not wanted", "open to others", "a link", "a file"])
def test_without_a_private_folder_the_work_goes_to_the_bucket(cause, corpora, bucket, uploads, scratch, monkeypatch):
    (home := scratch / f"speechshards-{os.getuid()}").parent.mkdir()
    if cause == "not wanted":
        monkeypatch.setenv("SPEECHSHARDS_SCRATCH", "none")
    elif cause == "open to others":
        home.mkdir(), home.chmod(0o755)
    elif cause == "a link":
        (scratch / "target").mkdir(0o700), home.symlink_to("target")
    else:
        home.touch()
    convert("swb", corpora / "swb", f"{bucket}/out", split="dev")
    assert any(path.endswith(".audio") for path, _ in uploads)
    verify(f"{bucket}/out", workers=1)


@pytest.mark.slow
def test_work_that_nobody_came_back_for_is_removed_after_a_week(corpora, bucket, s3_proxy, scratch, tmp_path):
    kill_at_fourth_shard(corpora, f"{bucket}/out", s3_proxy)
    for days, is_kept in (6, True), (8, False):
        for path in scratch.rglob("*"):
            os.utime(path, (time.time() - days * 86400,) * 2)
        convert("swb", corpora / "swb", tmp_path / str(days), split="dev")
        assert bool(files_in(scratch)) == is_kept


def test_two_runs_on_one_machine_keep_apart(corpora, expected, bucket, scratch):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(convert, "swb", corpora / "swb"), (f"{bucket}/one", f"{bucket}/two")))
    assert download(f"{bucket}/one") == download(f"{bucket}/two") == expected
    assert not files_in(scratch)
