import pytest

pytestmark = pytest.mark.slow

SAVES = {
    "after batches": {"every_n_train_steps": 3},
    "after epochs": {"save_on_train_epoch_end": True},
    "after validation": {"save_on_train_epoch_end": False},
}


@pytest.mark.parametrize("given", ["by hooks", "bare"])
def test_a_stream_may_come_from_a_hook_or_bare(given, launch, plan, dev):
    run = launch("lightning", options={"given": given})
    assert (run["trained"], run.evaluations) == (plan().batches(), [dev.ids] * 3)
    assert 0 < len(run["checked"][0][0]) < len(dev.ids)
    changes = {"batch_seconds": 1}
    resumed = launch("lightning", options={"given": given}, resume=run.checkpoint(2), train=changes)
    assert resumed["trained"] == plan().resumed(4, 1, **changes).batches()


@pytest.mark.parametrize("world", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_validate_test_and_predict_cover_every_row_once(world, launch, dev):
    run = launch("lightning", world, job="evaluate")
    assert run.evaluations == [dev.ids] * 6
    assert run["samples"] == [[sum(len(row["audio"]) for row in dev.rows.values())] * 4] * world


@pytest.mark.parametrize(
    ("flags", "limit", "validations"),
    [
        ({"val_check_interval": 4}, None, 3),
        ({"val_check_interval": 0.5}, None, 2),
        ({"val_check_interval": {"hours": 1}}, None, 0),
        ({"limit_train_batches": 5}, 5, 1),
        ({"limit_train_batches": 0.5}, 7, 1),
        ({"reload_dataloaders_every_n_epochs": 1}, None, 1),
    ],
    ids=str,
)
def test_limits_and_intervals_hold_across_a_resume(flags, limit, validations, launch, plan, dev):
    run = launch("lightning", flags=flags)
    assert run["trained"] == plan().batches(limit)
    assert run.evaluations == [dev.ids] * 3 * validations
    resumed = launch("lightning", flags=flags, resume=run.checkpoint(1))
    assert resumed["weights"] == run["weights"]
    assert resumed.evaluations == run.evaluations


@pytest.mark.parametrize("saves", SAVES)
@pytest.mark.parametrize("ends_by", ["max_epochs", "max_steps"])
@pytest.mark.parametrize("has_schedule", [False, True], ids=["", "estimated_stepping_batches"])
def test_every_kind_of_checkpoint_resumes(saves, ends_by, has_schedule, launch, plan):
    steps = plan().optimizer_steps()
    flags = {"val_check_interval": 8} if saves == "after validation" else {}
    flags |= {"max_epochs": -1, "max_steps": len(steps)} if ends_by == "max_steps" else {}
    order = {"flags": flags, "options": {"saves": SAVES[saves], "has_schedule": has_schedule}}
    whole = launch("lightning", **order)
    for step in whole.saved_steps[:2]:
        resumed = launch("lightning", resume=whole.checkpoint(step), **order)
        assert resumed["trained"][0] == plan().batches()[0][steps[step - 1] :]
        assert resumed["weights"] == whole["weights"]


def test_a_mixture_goes_on_from_an_epoch_of_another_world(launch, plan):
    options = {"saves": SAVES["after epochs"]}
    first = launch("lightning", 3, options=options)
    resumed = launch("lightning", 2, options=options, resume=first.checkpoint(first.saved_steps[0]))
    assert resumed["trained"] == plan(3).resumed(len(plan(3).epochs[0][0]), 2).batches()


def test_other_data_may_follow_only_between_epochs(launch, plan):
    first, changes = launch("lightning", epochs=1, options={"saves": SAVES["after epochs"]}), {"seed": 1}
    resumed = launch("lightning", resume=first.checkpoint(first.saved_steps[0]), train=changes)
    assert resumed["trained"][0] == plan(**changes).batches()[0][len(first["trained"][0]) :]
    launch("lightning", resume=launch("lightning", epochs=1).checkpoint(1), train=changes, fails="seed was 0")


def test_lightning_may_start_the_processes(launch, plan, dev):
    run = launch("lightning", flags={"devices": 2, "strategy": "ddp_fork"}, environment={"MASTER_ADDR": "127.0.0.1"})
    assert (run["trained"], run.evaluations) == (plan(2).batches(), [dev.ids] * 3)


def test_max_steps_may_be_raised_afterwards(launch, plan):
    first = launch("lightning", flags={"max_epochs": -1, "max_steps": 2})
    flags = {"max_epochs": -1, "max_steps": len(plan().optimizer_steps())}
    resumed = launch("lightning", flags=flags, resume=str(first.folder / "final"))
    assert first["trained"][0] + resumed["trained"][0] == plan().batches()[0]
