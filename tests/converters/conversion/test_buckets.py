import math
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechshards.converters import convert, verify
from speechshards.loaders import DamageError, DataError, StorageError
from speechshards.loaders.core.storage import open_folder
from support.corpora import CLI, run_cli, tree, upload


def download(url):
    folder = open_folder(url)
    return {entry.name: folder.read(entry.name) for entry in folder.walk()}


@pytest.mark.parametrize(("name", "workers"), [("swb", 2), ("voicebank", 1)])
def test_bucket_to_bucket_through_cuts_gives_the_local_bytes(name, workers, corpora, shards, bucket, s3_proxy):
    upload(corpora / name, f"{bucket}/in")
    s3_proxy.cut(after=1000, times=3, match=r"GET .*/in/.*\.(tgz|zip)")
    s3_proxy.cut(after=1000, times=2, match=r"GET .*\.reel")
    s3_proxy.cut(times=2, match=r"PUT .*\.tar")
    s3_proxy.cut(match=r"PUT .*/out/index\.json")
    s3_proxy.answer(503, times=2, match=r"DELETE")
    convert(name, f"{bucket}/in", f"{bucket}/out", workers=workers, progress=False)
    assert download(f"{bucket}/out") == tree(shards / name)
    s3_proxy.cut(after=1000, times=2, match=r"GET .*\.tar")
    verify(f"{bucket}/out", workers=workers)
    assert convert(name, f"{bucket}/in", f"{bucket}/out", progress=False).was_up_to_date


def test_an_unpacked_corpus_in_a_bucket_gives_the_local_bytes(corpora, shards, bucket, tmp_path):
    shutil.unpack_archive(next((corpora / "librispeech").rglob("dev-clean.tar.gz")), tmp_path / "in", filter="data")
    convert("librispeech", upload(tmp_path / "in", f"{bucket}/in"), tmp_path / "out", workers=1, progress=False)
    assert tree(tmp_path / "out/dev_clean") == tree(shards / "librispeech/dev_clean")


@pytest.mark.slow
def test_a_killed_run_on_a_bucket_leaves_no_lock_and_no_litter(corpora, shards, bucket, s3_proxy):
    arguments = ["convert", "swb", str(corpora / "swb"), f"{bucket}/out"]
    s3_proxy.stall(times=math.inf, match=r"PUT .*/out/train/audio_0\.tar")
    with subprocess.Popen([*CLI, *arguments]) as first:
        while not s3_proxy.matching(r"PUT .*/out/train/audio_0\.tar") and first.poll() is None:
            time.sleep(0.02)
        second = run_cli(*arguments)
        first.kill()
    assert second.returncode == 1 and "another conversion" in second.stderr
    s3_proxy.heal()
    with pytest.raises(DataError, match="unfinished"):
        verify(f"{bucket}/out")
    assert run_cli(*arguments).returncode == 0
    assert download(f"{bucket}/out") == tree(shards / "swb")


def test_verify_and_info_read_a_bucket(shards, bucket):
    url = upload(shards / "swb", f"{bucket}/swb")
    assert run_cli("info", url, "--json").stdout == run_cli("info", shards / "swb", "--json").stdout != ""
    open_folder(url).write("dev/audio_0.tar", (shards / "swb/dev/audio_0.tar").read_bytes()[:5000])
    with pytest.raises(DamageError, match=f"{url}/dev/audio_0.tar: has 5000 bytes"):
        verify(url, workers=1)


def test_a_bucket_that_does_not_exist_is_an_error(corpora, bucket):
    with pytest.raises(StorageError, match=f"{bucket}-absent: no such bucket"):
        convert("swb", corpora / "swb", f"{bucket}-absent/out", progress=False)


def test_a_missing_extra_gives_the_install_command():
    program = "import sys; sys.modules['s3fs'] = None; from speechshards.scripts.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "verify", "s3://a/b"], capture_output=True, text=True)
    assert result.returncode == 1 and "pip install s3fs" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("runs", [2, 4])
def test_of_runs_that_start_together_one_goes_on(runs, corpora, shards, bucket, s3_proxy):
    def hold_until_all_have_announced(client):
        if "locks" in client.path and client.command == "GET" and "list-type" in client.path:
            together.wait(20)
        serve(client)

    def run(_):
        try:
            return convert("swb", corpora / "swb", f"{bucket}/out", workers=1, progress=False).was_up_to_date
        except DataError as error:
            assert "another conversion is writing here" in str(error)

    together, serve = threading.Barrier(runs), s3_proxy.serve
    s3_proxy.serve = hold_until_all_have_announced
    with ThreadPoolExecutor(runs) as pool:
        assert list(pool.map(run, range(runs))).count(False) == 1
    assert download(f"{bucket}/out") == tree(shards / "swb")
