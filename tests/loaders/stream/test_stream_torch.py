"""The PyTorch adapter, and real distributed training through the example."""

import copy
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

from speechshards.loaders import DamageError, ShardStream, UsageError
from support.services import free_port

torch = pytest.importorskip("torch")

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_ctc.py"
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def note_process(batch):
    return batch | {"process": os.getpid()}


@pytest.mark.parametrize(
    ("workers", "transform", "options"),
    [
        (2, None, {}),
        (0, note_process, {"prefetch_factor": 4}),
        (3, note_process, {"multiprocessing_context": "fork"}),
        (1, copy.copy, {"multiprocessing_context": "spawn"}),
    ],
)
def test_workers_change_neither_batches_nor_state_nor_bytes(small, bucket, s3_proxy, workers, transform, options):
    plain, stream = (ShardStream(url, batch_size=8) for url in (small.path, small.upload(bucket)))
    loader, random_state, processes = stream.to_torch(workers, transform, **options), torch.get_rng_state(), set()
    assert len(loader) == len(plain)
    for batch, expected in zip(loader, plain, strict=True):
        assert batch["id"] == expected["id"]
        assert torch.equal(batch["audio"], torch.from_numpy(expected["audio"]))
        assert torch.equal(batch["lengths"], torch.from_numpy(expected["lengths"]))
        assert loader.state_dict() == stream.state_dict() == plain.state_dict()
        processes.add(batch.get("process"))
    assert stream.epoch == 1
    assert s3_proxy.bytes_sent(r"GET .*\.tar") == small.size - 1024 * len(small.shards)
    assert torch.equal(torch.get_rng_state(), random_state)
    if transform is note_process:
        assert (len(processes), os.getpid() in processes) == (workers or 1, not workers)


@pytest.mark.parametrize("workers", [0, 1])
def test_tensors_that_are_kept_stay_intact(large, workers):
    for batch in list(ShardStream(large.path, threads=1).to_torch(workers, note_process)):
        large.check(batch | {"audio": batch["audio"].numpy(), "lengths": batch["lengths"].tolist()})


def test_memory_that_a_worker_reuses_is_not_overwritten_while_either_side_holds_it(large):
    earlier = []

    def with_views(batch):
        """Also returns the batch before the last, which the parent has let go of."""
        earlier[:] = *earlier[-2:], batch
        return batch["id"], batch["audio"][-1], batch["audio"].T * 2, earlier[0], batch["audio"][:0]

    kept = []
    for ids, last_row, doubled, old, empty in ShardStream(large.path, batch_size=5).to_torch(2, with_views):
        large.check(old | {"audio": old["audio"].numpy(), "lengths": old["lengths"].tolist()})
        assert torch.equal(doubled[:, -1], last_row * 2) and empty.shape == (0, len(last_row))
        kept.append((large.rows[ids[-1]]["audio"], last_row))  # more than a worker has room for
    assert len(kept) >= 80 and all(np.array_equal(row[: len(truth)], truth) for truth, row in kept)


def test_a_workers_random_numbers_survive_a_resume_and_another_number_of_workers(small):
    python, numpy, generator = random.random, np.random.rand, torch.default_generator  # as by `from random import`

    def draw(_):
        return python(), numpy(), torch.rand(1, generator=generator).item()

    loader = ShardStream(small.path, batch_size=8).to_torch(2, draw)
    whole = [*loader, *loader]
    assert len({number for numbers in whole for number in numbers}) == 3 * len(whole)
    assert set(whole).isdisjoint(ShardStream(small.path, batch_size=8, rank=1, world_size=2).to_torch(1, draw))

    loader.set_epoch(0)
    begun = list(islice(loader, 3))
    resumed = ShardStream(small.path, batch_size=8).to_torch(3, draw, persistent_workers=True)
    resumed.load_state_dict(loader.state_dict())
    assert [*begun, *resumed, *resumed] == whole

    own_seeds = ShardStream(small.path, batch_size=8).to_torch(1, draw, worker_init_fn=random.seed)
    assert next(iter(own_seeds))[0] == random.Random(0).random()


def test_each_epochs_workers_get_the_transform_and_the_environment_as_they_are_then(small, monkeypatch):
    settings = {}
    loader = ShardStream(small.path).to_torch(1, lambda _: (settings["stage"], os.environ["STAGE"]))
    for stage in "early", "late":
        settings["stage"] = stage
        monkeypatch.setenv("STAGE", stage)
        assert set(loader) == {(stage, stage)}


def test_a_result_that_cannot_be_sent_back_is_an_error(small):
    with pytest.raises(TypeError, match="cannot pickle"):
        list(ShardStream(small.path).to_torch(1, lambda _: threading.Lock(), timeout=100))


@pytest.mark.parametrize("persistent", [False, True])
def test_a_loader_stops_early_resumes_and_moves_on(small, persistent):
    plain, children = ShardStream(small.path, batch_size=8), set(multiprocessing.active_children())
    expected = [batch["id"] for _ in range(2) for batch in plain]
    loader = ShardStream(small.path, batch_size=8).to_torch(2, lambda batch: batch["id"], persistent_workers=persistent)
    found = list(islice(loader, 3))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("speechshards-")]
    assert len(set(multiprocessing.active_children()) - children) == 2 * persistent
    loader.load_state_dict(loader.state_dict())
    loader.sampler.set_epoch(0)
    assert found + list(loader) + list(loader) == expected


@pytest.mark.slow
def test_damage_found_by_a_forked_worker_is_named_plainly(small, bucket, tmp_path, read_dataset):
    damaged = read_dataset(shutil.copytree(small.path, tmp_path / "copy"))
    victim = damaged.rows[damaged.ids[0]]
    with victim["shard"].open("r+b") as shard:
        shard.seek(victim["offset"])
        shard.write(b"oops")
    with pytest.raises(DamageError, match=f"^{bucket}/train/{victim['shard'].name}: utterance {victim['id']} does"):
        list(ShardStream(damaged.upload(bucket)).to_torch(1, note_process, timeout=60))


def test_a_stream_in_a_dataloader_of_ones_own_is_refused(small):
    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(stream)

    stream = ShardStream(small.path)
    for dataset in stream, Wrapper():
        loop = iter(
            torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2, multiprocessing_context="fork")
        )
        with pytest.raises(UsageError, match="to_torch"):
            next(loop)
        loop._shutdown_workers()  # left to the garbage collector, this takes seconds
    with pytest.raises(UsageError, match="batch_size"):
        stream.to_torch(batch_size=4)


def torchrun(processes, *arguments):
    address = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *address, EXAMPLE]
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": ""}
    with subprocess.Popen([*command, *arguments], env=environment, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            errors = launcher.communicate(timeout=400)[1]
        finally:
            launcher.terminate()  # it passes that on to its ranks
    assert launcher.returncode == 0, errors


@pytest.mark.slow
def test_two_processes_start_an_epoch_and_three_finish_it(small, bucket, tmp_path):
    assert len({shard.stat().st_size for shard in small.shards}) > 2
    arguments = [small.upload(bucket), tmp_path, "--batch-seconds=1.5"]
    torchrun(2, *arguments, "--stop-after=4")
    torchrun(3, *arguments)
    logs = [list(map(json.loads, (tmp_path / f"rank{rank}.jsonl").read_text().splitlines())) for rank in range(3)]
    steps = [[record["step"] for record in log] for log in logs]
    assert steps[0] == steps[1] == [1, 2, 3, 4, *steps[2]]
    assert sorted(utterance for log in logs for record in log for utterance in record["ids"]) == small.ids
    checkpoint = torch.load(tmp_path / "checkpoint.pt")
    assert (checkpoint["stream"]["epoch"], checkpoint["optimizer"]["state"][0]["step"]) == (1, len(steps[0]))
    assert all(0 <= record["loss"] < float("inf") for log in logs for record in log)
