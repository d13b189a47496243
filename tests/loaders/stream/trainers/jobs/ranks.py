"""Runs a script's jobs on any number of processes. They are forks, since importing a framework takes ten seconds."""

import gc
import json
import multiprocessing
import os
import signal
import sys
from multiprocessing.connection import wait
from pathlib import Path

import psutil
import torch
import torch._dynamo  # or every job's optimizer would import it
import torch.distributed as dist

from speechshards.loaders import ShardStream


class Job:
    """One rank's part in a run, as `conftest.py` ordered it."""

    def __init__(self, order, rank):
        self.__dict__.update(order, rank=rank, folder=Path(order["folder"]), batches=0)
        self.train, self.dev = ShardStream(**order["train"]), ShardStream(**order["dev"])
        self.dev_url = order["dev"]["url"]

    def note(self, event, value):
        with (self.folder / f"rank{self.rank}.jsonl").open("a") as log:
            print(json.dumps([event, value]), file=log)

    def trains_on(self, names):
        if self.batches == self.kill_at:
            if self.world > 1:
                dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
        self.batches += 1
        self.note("trained", names)

    def ends_with(self, model):
        self.note("weights", torch.nn.utils.parameters_to_vector(model.parameters()).tolist())


def names(batch):
    return [f"{dataset}/{utterance}" for dataset, utterance in zip(batch["dataset"], batch["id"], strict=True)]


def network(dropout=0.0):
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1))


def features(batch):
    audio, lengths = torch.as_tensor(batch["audio"]), torch.as_tensor(batch["lengths"])
    return torch.stack([10 * audio.abs().sum(1) / lengths, lengths / 16000], 1)


def serve(*jobs):
    """Reads an order from each line, and answers with the ranks' exit codes."""
    gc.freeze()
    for line in sys.stdin:
        order, fork = json.loads(line), multiprocessing.get_context("fork")
        (job,) = (job for job in jobs if job.__name__ == order["job"])
        ranks = [fork.Process(target=_run, args=(job, order, rank)) for rank in range(order["world"])]
        for process in ranks:
            process.start()
        while (running := [process.sentinel for process in ranks if process.is_alive()]) and wait(running, 300):
            if any(process.exitcode == 1 for process in ranks):
                break
        for process in ranks:
            process.join(5)
            process.kill()
        print(json.dumps([process.exitcode for process in ranks]), flush=True)
    gc.unfreeze()  # or extension modules report leaks


def _run(function, order, rank):
    output = os.open(f"{order['folder']}/output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.update(order["environment"])
    job = Job(order, rank)  # its streams are opened before the ranks are known, as in most scripts
    os.environ["GLOO_SOCKET_IFNAME"] = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    if job.world > 1:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
        os.environ.update(WORLD_SIZE=str(job.world), LOCAL_WORLD_SIZE=str(job.world))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="9")  # frameworks ask for them, but the file serves
        dist.init_process_group("gloo", f"file://{job.folder}/ranks", rank=rank, world_size=job.world)
    function(job)
    if job.world > 1:
        dist.barrier()
