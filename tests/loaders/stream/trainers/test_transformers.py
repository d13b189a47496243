import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

UNEVEN = {"even_steps": False, "batch_seconds": None}


@pytest.fixture(scope="module")
def whole(launch):
    return launch("transformers")


def test_no_framework_is_imported_before_it_is_used(small):
    code = f"from speechshards.loaders import *; import sys; next(iter(ShardStream({str(small.path)!r}).to_torch()))\n"
    code += "assert not {'accelerate', 'lightning', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_collator_runs_off_the_training_thread(whole):
    assert {tuple(place) for place in whole["collated"][0]} == {(whole["process"][0][0], False)}


def test_the_collator_may_run_in_workers(launch, whole):
    flags = {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}
    run = launch("transformers", flags=flags | {"dataloader_multiprocessing_context": "fork"})
    assert (run["weights"], run.evaluations) == (whole["weights"], whole.evaluations)
    (worker,) = {process for process, _ in run["collated"][0]}
    assert worker != run["process"][0][0]


@pytest.mark.parametrize(
    ("world", "changes", "flags"),
    [
        (1, {}, {}),
        (1, {}, {"batch_eval_metrics": True}),
        (2, {}, {"eval_accumulation_steps": 2}),
        (2, UNEVEN | {"batch_size": 1}, {"batch_eval_metrics": True}),
        (3, UNEVEN | {"batch_size": 1, "max_duration": 0.315}, {}),
        (3, UNEVEN | {"batch_size": 1, "max_duration": 0.28}, {}),
    ],
    ids=str,
)
def test_metrics_and_predictions_have_every_row_once(world, changes, flags, launch, dev):
    run = launch("transformers", world, job="evaluate", dev=changes, flags=flags)
    ids = [each for each in dev.ids if len(dev.rows[each]["audio"]) <= 16000 * changes.get("max_duration", 1)]
    assert run.evaluations == [ids] * 4
    alone = {each: run["alone"][0][0][each] for each in ids}
    assert run["predicted"] == [[pytest.approx(alone, abs=1e-5)]] * world
    loss = sum((prediction - 1) ** 2 for prediction in alone.values()) / len(ids)
    assert run["losses"] == [[[pytest.approx(loss, abs=1e-5)] * 3]] * world


@pytest.mark.parametrize("world", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_generation_has_every_row_once(world, launch, dev):
    run = launch("transformers", world, job="generate", flags={"predict_with_generate": True})
    assert run["labels"] == run["ids"]
    assert sorted(run["ids"][0][0]) == dev.ids
    assert run["predicted"] == run["alone"]
    assert len({tuple(tokens) for tokens in run["alone"][0][0].values()}) > 3


def test_a_resume_reads_nothing_that_it_skips(launch, small, bucket, s3_proxy):
    order = {"epochs": 1, "environment": {"AWS_ENDPOINT_URL": s3_proxy.url}}
    order["train"] = {"url": [small.upload(bucket)], "epoch_hours": None}
    first = launch("transformers", **order)
    everything = s3_proxy.bytes_sent(r"GET .*\.tar")
    resumed = launch("transformers", resume=first.checkpoint(first.saved_steps[-2]), **order)
    assert resumed["weights"] == first["weights"]
    assert 0 < s3_proxy.bytes_sent(r"GET .*\.tar") - everything < everything / 3


@pytest.mark.parametrize("flag", ["ignore_data_skip", "restore_callback_states_from_checkpoint"])
def test_no_flag_makes_a_resume_replay(flag, launch, whole):
    resumed = launch("transformers", resume=whole.checkpoint(2), flags={flag: True})
    assert resumed["trained"][0] == whole["trained"][0][4:]
    assert resumed["weights"] == whole["weights"]
    assert launch("transformers", resume=resumed.checkpoint(4))["weights"] == whole["weights"]


def test_epochs_may_be_a_fraction(launch, whole):
    steps = math.ceil(len(whole.saved_steps) / 2)
    first = launch("transformers", epochs=1.5)
    assert first["trained"][0] == whole["trained"][0][: whole["stepped"][0][steps - 1]]
    resumed = launch("transformers", epochs=1.5, resume=first.checkpoint(steps - 2))
    assert (resumed["weights"], resumed["epoch"][0]) == (first["weights"], whole["epoch"][0][steps - 2 : steps])


def test_max_steps_are_reached_with_longer_epochs(launch, plan):
    flags = {"max_steps": 10, "eval_strategy": "no"}
    first = launch("transformers", flags=flags, train={"batch_seconds": 6})
    resumed = launch("transformers", flags=flags, resume=first.checkpoint(7))
    rest = plan(batch_seconds=6).resumed(first["stepped"][0][6], 1, batch_seconds=2)
    assert resumed["trained"][0] == rest.batches()[0][: rest.optimizer_steps()[2]]
    assert resumed["rate"][0][-1] == 0


def test_a_second_run_starts_from_the_beginning(launch, whole):
    assert launch("transformers", options={"runs": 2})["trained"][0] == whole["trained"][0] * 2


def test_a_checkpoint_of_other_data_needs_ignore_data_skip(launch, whole, plan, tmp_path):
    foreign = shutil.copytree(whole.checkpoint(len(whole.saved_steps) - 2), tmp_path / "checkpoint")
    state = json.loads(Path(foreign, "trainer_state.json").read_text())
    del state["stateful_callbacks"]["StreamPosition"]
    Path(foreign, "trainer_state.json").write_text(json.dumps(state))
    launch("transformers", resume=str(foreign), fails="no position of a stream. Here, `ignore_data_skip=True`")
    order = {"resume": whole.checkpoint(len(whole.saved_steps) - 2), "train": {"seed": 1}}
    launch("transformers", fails="seed was 0 and is now 1", **order)
    assert launch("transformers", flags={"ignore_data_skip": True}, **order)["trained"] == plan(seed=1).epochs[2]


def test_other_datasets_are_left_to_the_trainer(launch):
    order = {"job": "train_on_rows", "flags": {"per_device_train_batch_size": 2}}
    first = launch("transformers", **order)
    resumed = launch("transformers", resume=first.checkpoint(1), **order)
    assert (len(first["trained"][0]), len(resumed["trained"][0])) == (15, 13)
    assert resumed["predictions"] == [[10]]


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [("lacks_mixin", "ShardTrainerMixin"), ("gives_loader", "ShardTrainerMixin"), ("lacks_collator", "data_collator")],
)
def test_a_mistake_gets_its_remedy(mistake, remedy, launch):
    launch("transformers", options={mistake: True}, fails=remedy)


def test_training_refuses_uneven_steps(launch, dev):
    train = UNEVEN | {"url": [str(dev.path)], "epoch_hours": None, "batch_size": 1}
    launch("transformers", 2, train=train, fails="without `even_steps=False`")


def test_processes_that_the_trainer_does_not_know_of_are_refused(launch):
    launch("transformers", 2, flags={"use_cpu": False}, fails="use_cpu=True")
