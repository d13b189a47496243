"""The scripts in `jobs/` train with the real frameworks."""

import json
import os
import random
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from itertools import accumulate, batched, islice
from pathlib import Path

import pytest

from speechshards.loaders import ShardStream
from support.corpora import make_shards

DEFAULTS = {"job": "train", "epochs": 3, "accumulate": 2, "save_every": 1, "kill_at": None, "resume": None}
DEFAULTS |= {"flags": {}, "options": {}, "environment": {}}


class Run:
    """What the ranks noted: `run["trained"][rank]` is a list of batches."""

    def __init__(self, folder):
        self.folder, self.output = folder, (folder / "output").read_text()
        self.logs = sorted(folder.glob("rank*.jsonl"))

    def __getitem__(self, event):
        records = (map(json.loads, log.read_text().splitlines()) for log in self.logs)
        return [[value for name, value in each if name == event] for each in records]

    def checkpoint(self, step):
        return str(self.folder / f"checkpoint-{step}")

    @property
    def saved_steps(self):
        return sorted(int(path.name.partition("-")[2]) for path in self.folder.glob("checkpoint-*"))

    @property
    def evaluations(self):
        """The ids of each, from all ranks."""
        return [sorted(each for ids in ranks for each in ids) for ranks in zip(*self["evaluated"], strict=True)]


class Plan:
    """What a plain loop over the training stream gets: `epochs[epoch][rank]` is a list of batches."""

    def __init__(self, arguments, world, state=None, epochs=3):
        self.arguments, self.world, self.state, self.epochs = arguments, world, state, []
        streams = [self._open(rank) for rank in range(world)]
        while streams[0].epoch < epochs:
            self.epochs.append([list(map(self._names, stream)) for stream in streams])

    def batches(self, limit=None):
        return [[batch for epoch in self.epochs for batch in epoch[rank][:limit]] for rank in range(self.world)]

    def optimizer_steps(self, accumulated=2):
        """The count of batches at each."""
        return list(
            accumulate(len(part) for epoch in self.epochs for part in batched(epoch[0], accumulated, strict=False))
        )

    def resumed(self, batches, world, **changes):
        """The rest, after so many batches."""
        stream = self._open(0)
        while batches:
            batches -= len(list(islice(stream, batches)))
        return Plan(self.arguments | changes, world, stream.state_dict())

    def _open(self, rank):
        stream = ShardStream(**self.arguments, rank=rank, world_size=self.world)
        if self.state:
            stream.load_state_dict(self.state)
        return stream

    @staticmethod
    def _names(batch):
        return [f"{dataset}/{utterance}" for dataset, utterance in zip(batch["dataset"], batch["id"], strict=True)]


@pytest.fixture(scope="session")
def dev(tmp_path_factory, read_dataset):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("dev") / "out"
    make_shards(folder, [rng.uniform(0.1, 0.8) for _ in range(21)])
    return read_dataset(folder)


@pytest.fixture(scope="session")
def mixture(small, dev):
    """An epoch has a part of one dataset, and some of the other twice."""
    parts = [{"url": str(small.path), "name": "a", "weight": 1}, {"url": str(dev.path), "name": "b", "weight": 1}]
    return {"url": parts, "epoch_hours": 22 / 3600, "batch_seconds": 2, "threads": 1}


@pytest.fixture(scope="session")
def plan(mixture):
    return lambda world=1, **changes: Plan(mixture | changes, world)


@pytest.fixture(scope="session")
def launch(mixture, dev, tmp_path_factory):
    """Runs a job, with `train` and `dev` as changes to its streams. With `fails`, it must print that."""

    @cache
    def server(framework):
        command = [sys.executable, Path(__file__).parent / "jobs" / f"with_{framework}.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return servers.enter_context(subprocess.Popen(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, **pipes))

    def launch(framework, world=1, fails=None, **changes):
        folder = tmp_path_factory.mktemp(framework)
        order = (
            DEFAULTS | changes | {"world": world, "folder": str(folder), "train": mixture | changes.get("train", {})}
        )
        order["dev"] = {"url": str(dev.path), "batch_seconds": 2, "threads": 1} | changes.get("dev", {})
        print(json.dumps(order), file=server(framework).stdin, flush=True)
        codes, run = json.loads(server(framework).stdout.readline()), Run(folder)
        if fails:
            assert codes == [1] * world and fails in run.output.splitlines()[-1], run.output
        elif order["kill_at"]:
            assert -signal.SIGKILL in codes and 0 not in codes, run.output
        else:
            assert codes == [0] * world, run.output
        return run

    with ExitStack() as servers:
        yield launch
