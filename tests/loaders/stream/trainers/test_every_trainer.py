"""What holds in each framework, on a mixture, in `batch_seconds` mode and with gradient accumulation."""

from collections import Counter
from functools import cache

import pytest

pytestmark = pytest.mark.parametrize("framework", ["transformers", "lightning", "accelerate"])


@pytest.fixture(scope="module")
def unbroken(launch):
    return cache(launch)


def rows(ranks):
    return Counter(name for batches in ranks for batch in batches for name in batch)


@pytest.mark.parametrize("world", [1, pytest.param(2, marks=pytest.mark.slow), pytest.param(3, marks=pytest.mark.slow)])
def test_three_epochs_give_the_planned_utterances(framework, world, unbroken, plan, dev):
    run, planned = unbroken(framework, world), plan(world)
    assert run["trained"] == planned.batches()
    assert run["stepped"] == [planned.optimizer_steps()] * world
    assert run.evaluations == [dev.ids] * 3


@pytest.mark.parametrize("world", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_killed_run_ends_with_the_same_weights(framework, world, launch, unbroken, plan):
    steps, epoch = plan(world).optimizer_steps(), len(plan(world).epochs[0][0])
    killed = launch(framework, world, kill_at=epoch + 3)
    last = killed.saved_steps[-1]
    assert steps[last - 1] == epoch + 2
    resumed = launch(framework, world, resume=killed.checkpoint(last))
    assert resumed["trained"] == [batches[epoch + 2 :] for batches in plan(world).batches()]
    assert resumed["weights"] == unbroken(framework, world)["weights"]


@pytest.mark.parametrize("epochs_done", [1, 3])
def test_a_run_resumes_from_the_last_step_of_an_epoch(framework, epochs_done, launch, unbroken):
    whole = unbroken(framework, 1)
    step = len(whole.saved_steps) // 3 * epochs_done
    resumed = launch(framework, resume=whole.checkpoint(step))
    assert resumed["trained"][0] == whole["trained"][0][whole["stepped"][0][step - 1] :]
    assert resumed["weights"] == whole["weights"]


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2), (2, 1)])
@pytest.mark.parametrize("is_at_end", [False, True], ids=["in an epoch", "at its end"])
def test_another_number_of_processes_trains_on_the_rest(
    framework, before, after, is_at_end, launch, unbroken, plan, dev
):
    first, planned = unbroken(framework, before), plan(before)
    step = len(first.saved_steps) // 3 + (not is_at_end)
    done = planned.optimizer_steps()[step - 1]
    resumed, rest = launch(framework, after, resume=first.checkpoint(step)), planned.resumed(done, after)
    assert resumed["trained"] == rest.batches()
    assert resumed["stepped"] == [rest.optimizer_steps()] * after
    assert resumed.evaluations[-2:] == [dev.ids] * 2
    if not is_at_end:
        early = rows(batches[:done] for batches in first["trained"])
        late = rows(batches[: -len(rest.epochs[-1][0])] for batches in resumed["trained"])
        assert early + late == rows(planned.epochs[0]) + rows(planned.epochs[1])
    if framework != "lightning":  # which leaves the schedule to the model
        assert resumed["rate"][0][-1] == 0 < resumed["rate"][0][-2]


@pytest.mark.parametrize("seconds", [1, 4])
def test_another_batch_size_trains_on_the_rest(framework, seconds, launch, unbroken, plan):
    rest = plan().resumed(4, 1, batch_seconds=seconds)
    resumed = launch(framework, resume=unbroken(framework, 1).checkpoint(2), train={"batch_seconds": seconds})
    assert resumed["trained"] == rest.batches()
    assert resumed["stepped"] == [rest.optimizer_steps()]
