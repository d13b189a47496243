"""Workers, from a plain script or a notebook, whatever happens to them."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbclient
import nbformat
import psutil
import pytest

from speechshards.converters import convert
from support.corpora import CLI, STRICT, tree

# A corpus, a transform and the class of its results, all defined in the user's own program.
PROGRAM = """
import dataclasses, functools, os, threading, time, typing
import torch
from speechshards.converters import convert, verify
from speechshards.loaders import ShardStream, UsageError, load_dataset
from speechshards.loaders.swb.source import Switchboard

with open("runs", "a") as log:
    log.write("once")
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

if typing.TYPE_CHECKING:
    from elsewhere import Batch, Role, Tensor
type Number = int

@functools.cache
def factorial(number: Number) -> Number:
    return number * factorial(number - 1) if number else 1

class Mine(Switchboard):
    def role(self, path: str) -> Role:
        return factorial(3) and super().role(path)

class Silence(Exception):
    pass

@dataclasses.dataclass
class Features:
    energy: Tensor
    process: Number

def features(batch: Batch, *, power: Number = 2) -> Features:
    if silent:
        raise Silence
    return Features(batch["audio"].pow(power * factorial(1)).sum(1), os.getpid())

convert(Mine(DATA), "out", workers=2)
verify("out", workers=2)
assert len(load_dataset("loaders/swb", data_dir=DATA, split="dev", num_proc=2, cache_dir="cache")) > 0

stream, silent = ShardStream("out", "train", batch_size=4), False
batches = list(stream.to_torch(2, features))
assert sum(len(batch.energy) for batch in batches) == stream.utterances
assert all(type(batch) is Features for batch in batches)
assert len({batch.process for batch in batches} - {os.getpid()}) == 2

shared, private = torch.zeros(1).share_memory_(), torch.zeros(1)
steps = list(stream.to_torch(1, lambda batch: int(shared.add_(1) + private.add_(1))))
assert (shared, private) == (len(steps), 0)

silent, lock, errors = True, threading.Lock(), []
for transform in features, lambda batch: lock:
    try:
        list(stream.to_torch(1, transform))
    except (Silence, UsageError) as error:
        errors.append(type(error))
assert errors == [Silence, UsageError]
"""


@pytest.mark.slow
def test_a_script_needs_no_guard(corpora, shards, tmp_path):
    (tmp_path / "script.py").write_text(f"DATA = {str(corpora / 'swb')!r}\n{PROGRAM}")
    result = subprocess.run([*STRICT, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0 and "Warning" not in result.stderr, result.stderr
    assert (tmp_path / "runs").read_text() == "once" and tree(tmp_path / "out") == tree(shards / "swb")


@pytest.mark.slow
def test_a_notebook_can_do_the_same(corpora, shards, tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    start = f"import warnings; warnings.filterwarnings('always', '.*fork'); DATA = {str(corpora / 'swb')!r}"
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [start, *PROGRAM.split("\n\n")])))
    nbclient.NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    assert "fork" not in str([cell.outputs for cell in notebook.cells])
    assert tree(tmp_path / "out") == tree(shards / "swb")


@pytest.mark.slow
def test_the_command_line_warns_of_nothing(corpora, bucket, tmp_path):
    for out in tmp_path, f"{bucket}/out":  # a bucket's client has threads
        command = [*STRICT, *CLI[1:], "convert", "swb", corpora / "swb", out, "--workers", "2"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0 and "Warning" not in result.stderr, result.stderr


# Halts just before the index is moved in, when all workers are idle, until a line comes.
HALTING = """
import select, sys, threading, time
from speechshards.converters import convert

def halt(event, arguments):
    if event == "os.rename" and arguments[1] == f"{sys.argv[2]}/index.json":
        print("idle", flush=True)
        while not select.select([sys.stdin], [], [], 0.05)[0]:  # a signal may reach another thread, and not wake this
            pass

sys.addaudithook(halt)
if sys.argv[3] == "threads":
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
convert("swb", sys.argv[1], sys.argv[2], workers=3)
"""


@contextmanager
def halted(corpora, out, threads):
    """The conversion, in a process group of its own, and its workers."""
    command = [sys.executable, "-c", HALTING, corpora / "swb", out, threads]
    environment = os.environ | {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "idle\n"
            children = psutil.Process(process.pid).children(recursive=True)
            workers = [each for each in children if not each.children() and "tracker" not in str(each.cmdline())]
            assert len(workers) == 3 and ("forkserver" in str(workers[0].cmdline())) == (threads == "threads")
            yield process, workers
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def have_ended(workers):
    deadline = time.monotonic() + 10
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
    return True


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["threads", "no threads"])
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "stuck"])
def test_idle_workers_cannot_hold_up_the_end(sign, threads, corpora, shards, tmp_path):
    with halted(corpora, tmp_path, threads) as (process, workers):
        for worker in workers[:2]:
            with suppress(psutil.NoSuchProcess):
                worker.send_signal(sign)
        errors = process.communicate("go on\n", timeout=30)[1]
        assert (process.returncode, errors) == (0, "") and have_ended(workers)
    assert tree(tmp_path) == tree(shards / "swb")


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["threads", "no threads"])
@pytest.mark.parametrize("end", ["Ctrl-C", "kill"])
def test_workers_end_with_their_parent(end, threads, corpora, shards, tmp_path):
    with halted(corpora, tmp_path, threads) as (process, workers):
        if end == "kill":
            process.kill()
        else:
            workers[0].suspend()
            os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) and have_ended(workers)
        assert process.stderr.read().count("Traceback") == (end == "Ctrl-C")  # the parent's own
    convert("swb", corpora / "swb", tmp_path, workers=1, progress=False)
    assert tree(tmp_path) == tree(shards / "swb")


DYING = """
import os, struct
from multiprocessing.connection import Connection
from speechshards.loaders import StorageError
from speechshards.loaders.core.workers import Task, start_workers

def die_between_writes():
    send = Connection._send
    Connection._send = lambda self, data: (send(self, data), len(data) == 4 and os._exit(1))
    return bytes(1 << 20)

with start_workers(2) as workers:
    assert workers.run("", [Task(die_between_writes, 0)]) == [bytes(1 << 20)]
    try:
        workers.run("", [Task(lambda: os._exit(1), 0)])
    except StorageError as error:
        print(error)
"""


def test_a_worker_cannot_die_halfway_through_its_result(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", DYING], env=environment, capture_output=True, text=True, timeout=60)
    assert "A worker died" in result.stdout and not list(tmp_path.iterdir()), result.stderr


@pytest.mark.slow
def test_a_loaders_workers_end_with_a_parent_that_is_killed_as_they_start(shards):
    program = f"""
from speechshards.loaders import ShardStream
list(ShardStream({str(shards / "swb")!r}, "train", batch_size=4).to_torch(1, len))"""
    with psutil.Popen([sys.executable, "-c", program]) as parent:
        while len(workers := parent.children(recursive=True)) < 3:  # with the server and Python's resource tracker
            assert parent.poll() is None
            time.sleep(0.02)
        parent.kill()
    try:
        assert have_ended(workers)
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
