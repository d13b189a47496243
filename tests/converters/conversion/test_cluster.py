import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import pytest
from distributed import Client, WorkerPlugin

from speechshards.converters import convert
from speechshards.loaders import StorageError
from speechshards.loaders.core.workers import Deferred, Task, start_workers, usable_cores
from support.corpora import run_cli, tree
from support.services import dask_cluster


@pytest.fixture(scope="module")
def client():
    with dask_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.slow
def test_a_worker_killed_mid_run_changes_no_byte(client, corpora, shards, tmp_path):
    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and not (tmp_path / "died").exists():
                (tmp_path / "died").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(DieOnce(), name="die-once")
    result = run_cli("convert", "voicebank", corpora / "voicebank", tmp_path / "out", "--scheduler", address(client))
    client.unregister_worker_plugin("die-once")
    assert result.returncode == 0, result.stderr
    assert not Path(f"/proc/{(tmp_path / 'died').read_text()}").exists()
    assert tree(tmp_path / "out") == tree(shards / "voicebank")


@pytest.mark.parametrize("name", ["librispeech", "ksponspeech"])
def test_audio_passes_through_neither_client_nor_scheduler(name, client, corpora, shards, tmp_path):
    import cloudpickle

    executor, sizes = client.get_executor(pure=False), []
    submit = executor.submit

    def weighed(function, *arguments):
        future = submit(function, *arguments)
        sizes.extend(len(cloudpickle.dumps(value)) for value in (arguments, future.result()))
        return future

    executor.submit = weighed
    convert(name, corpora / name, tmp_path, executor=executor, progress=False)
    assert tree(tmp_path) == tree(shards / name)
    assert 0 < sum(sizes) < sum(map(len, tree(tmp_path).values())) / 20


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_container_gets_the_cores_of_its_quota(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    read = Path.read_text
    monkeypatch.setattr(Path, "read_text", lambda path: read(tmp_path / path.relative_to("/sys/fs/cgroup")))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert usable_cores() == cores


def address(client):
    return client.scheduler.address


def test_a_worker_that_writes_rows_differently_is_an_error(corpora, tmp_path, monkeypatch):
    def padded(*arguments, dumps=orjson.dumps, **options):
        return dumps(*arguments, **options) + b" " * 512 * threading.current_thread().name.startswith("other")

    monkeypatch.setattr(orjson, "dumps", padded)
    with ThreadPoolExecutor(1, "other") as executor, pytest.raises(StorageError, match="same packages"):
        convert("swb", corpora / "swb", tmp_path, executor=executor, progress=False)


def test_a_fault_in_fetching_a_tasks_rows_keeps_its_message(client):
    def fail():
        raise StorageError("the disk is full")

    with start_workers(None, client.get_executor()) as workers, pytest.raises(StorageError, match="the disk is full"):
        workers.run("", [Task(Deferred(fail), 0)])
