import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from speechshards.converters import convert, verify
from speechshards.loaders import DataError
from support.corpora import MISHAPS, miniature, run_cli, tree


class Job:
    """One conversion, which can be run with a mishap at any of its steps."""

    def __init__(self, folder, name, data_dir, *options):
        self.out, self.log = folder / "out", folder / "log"
        self.arguments = ["convert", name, str(data_dir), str(self.out), "--shard-size", "150kB", *options]

    def start(self, kind="kill", step=0):
        self.log.write_text("")
        command = [sys.executable, MISHAPS, kind, str(step), self.log, *self.arguments]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def run(self, kind="kill", step=0):
        with self.start(kind, step) as process:
            self.stderr = process.communicate(timeout=50)[1]  # ends only when the workers have let go of the pipe
        return process.returncode

    def steps(self):
        return [line.split(" ", 2) for line in self.log.read_text().splitlines()]

    def step_at(self, ending, occurrence=0):
        return [number for number, (*_, name) in enumerate(self.steps(), 1) if name.endswith(ending)][occurrence]

    def written(self, ending):
        return [name for _, action, name in self.steps() if action == "replace" and name.endswith(ending)]

    def rehearse(self):
        assert self.run() == 0, self.stderr
        expected = tree(self.out)
        shutil.rmtree(self.out)
        return expected


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swb", "voicebank"])
def test_a_kill_at_any_step_is_mended_by_a_rerun(name, corpora, tmp_path):
    job = Job(tmp_path, name, corpora / name, "--workers", "2")
    expected = job.rehearse()
    edges = [job.step_at("journal.json"), job.step_at("out/index.json", -1), job.step_at("journal.json", -1)]
    for step in [*random.Random(name).sample(range(1, edges[-1]), 3), *edges]:
        assert job.run("kill", step) == -9
        time.sleep(0.05)
        assert not any(is_running(int(pid)) for pid, *_ in job.steps())
        if (job.out / "index.json").exists():
            verify(job.out, workers=1)
        else:
            with pytest.raises(DataError, match="unfinished"):
                verify(job.out)
        convert(name, corpora / name, job.out, shard_size="150kB", workers=1, progress=False)
        assert tree(job.out) == expected
        assert not list(job.out.glob(".*"))
        shutil.rmtree(job.out)


@pytest.mark.slow
def test_finished_work_is_not_redone(corpora, tmp_path):
    job = Job(tmp_path, "voicebank", corpora / "voicebank", "--workers", "1")
    expected = job.rehearse()
    lists, shards = len(job.written(".clips")), len(job.written(".checksums"))
    job.run("kill", job.step_at(".audio", 2))
    assert len(job.written(".clips")) == 2
    job.run("kill", 1000)
    assert (len(job.written(".clips")), tree(job.out)) == (lists - 2, expected)
    shutil.rmtree(job.out)
    job.rehearse()
    job.run("kill", job.step_at(".tar", 3))
    assert job.run() == 0
    assert (len(job.written(".clips")), len(job.written(".checksums")), tree(job.out)) == (0, shards - 3, expected)


@pytest.mark.parametrize(
    ("kind", "code", "message"),
    [("interrupt", 130, "Interrupted"), ("worker", 1, "A worker died"), ("full", 1, "No space left on device")],
)
def test_other_mishaps_end_with_a_message_and_can_be_resumed(kind, code, message, corpora, tmp_path):
    job = Job(tmp_path, "voicebank", corpora / "voicebank", "--workers", "2")
    expected = job.rehearse()
    assert job.run(kind, 3) == code
    assert message in job.stderr and "Traceback" not in job.stderr
    assert not any(is_running(int(pid)) for pid, *_ in job.steps())
    assert (job.run(), tree(job.out)) == (0, expected)


@pytest.mark.slow
def test_input_that_changes_between_two_tries_is_not_mixed_in(tmp_path):
    miniature("librispeech").write(tmp_path / "in")
    job = Job(tmp_path, "librispeech", tmp_path / "in", "--workers", "1")
    job.rehearse()
    job.run("kill", job.step_at(".tar", 2))
    miniature("librispeech", seed=1).write(tmp_path / "in")
    assert job.run() == 0
    resumed = tree(job.out)
    shutil.rmtree(job.out)
    assert resumed == job.rehearse()


@pytest.mark.slow
def test_a_killed_overwrite_leaves_the_old_or_the_new_dataset(corpora, shards, tmp_path):
    job = Job(tmp_path, "swb", corpora / "swb", "--workers", "1", "--overwrite")
    shutil.copytree(shards / "swb", job.out)
    expected = job.rehearse()
    before, during = job.step_at("journal.json"), job.step_at("out/dev/audio_0.tar")
    shutil.copytree(shards / "swb", job.out)
    job.run("kill", before)
    assert tree(shards / "swb").items() <= tree(job.out).items()
    shutil.rmtree(job.out / ".speechshards-work")
    job.run("kill", during)
    with pytest.raises(DataError, match="unfinished"):
        verify(job.out)
    assert (job.run(), tree(job.out)) == (0, expected)


@pytest.mark.slow
def test_a_second_run_on_one_folder_is_turned_away(corpora, tmp_path):
    job = Job(tmp_path, "swb", corpora / "swb")
    expected = job.rehearse()
    with job.start("pause", 2) as first:
        while len(job.steps()) < 2 and first.poll() is None:
            time.sleep(0.01)
        second = run_cli(*job.arguments, "--seed", "7")
        Path(f"{job.log}.go").touch()
        first.communicate()
    assert second.returncode == 1 and "another conversion is writing here" in second.stderr
    assert (first.returncode, tree(job.out)) == (0, expected)
