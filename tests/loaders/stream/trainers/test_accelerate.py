import pytest


@pytest.mark.parametrize("world", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("counts_steps", [False, True])
def test_the_schedule_ends_on_the_last_step(world, counts_steps, launch):
    rates = launch("accelerate", world, save_every=100, options={"counts_steps": counts_steps})["rate"][0]
    assert rates == sorted(set(rates), reverse=True)
    assert rates[-1] == 0


@pytest.mark.parametrize(("flags", "device"), [({}, "meta"), ({"device_placement": False}, "cpu")])
def test_batches_are_on_the_device_and_a_stream_is_saved_once(flags, device, launch, dev):
    run = launch("accelerate", job="place", flags=flags, environment={"ACCELERATE_TORCH_DEVICE": "meta"})
    assert run["devices"] == [[[device] * 2]]
    assert run["id"][0][0] in dev.ids
    assert run["saved"] == [[["custom_checkpoint_0.pkl"]]]


@pytest.mark.slow
def test_more_processes_may_accumulate_otherwise(launch, plan):
    resumed = launch("accelerate", 3, accumulate=3, resume=launch("accelerate", 2, epochs=1).checkpoint(1))
    assert resumed["stepped"] == [plan(2).resumed(2, 3).optimizer_steps(3)] * 3
