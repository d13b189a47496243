"""The guarantees about order, as seeded properties of the planner. No audio is involved."""

import json
import math
import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import xxhash

from speechshards.loaders.stream.batching import Limits
from speechshards.loaders.stream.plan import Planner, TooFewUtterancesError
from speechshards.loaders.stream.schedule import Position, Schedule
from speechshards.loaders.stream.shuffle import random_bits


def random_planner(rng, most=300, **changes):
    count = rng.choice([rng.randint(1, 12), rng.randint(1, most)])
    longest = rng.choice([1, 5, 100])
    lengths = np.array([rng.randint(1, longest) for _ in range(count)], np.int32)
    shard_edges = np.array([0, *sorted(rng.choices(range(count + 1), k=rng.randint(0, 6))), count])
    rows, samples = rng.choice([1, 2, 3, 16]), max(1, round(longest * rng.choice([0.5, 1, 2, 10])))
    limits = rng.choice([Limits(rows, None), Limits(None, samples), Limits(rows, samples)])
    settings = {"limits": limits, "seed": rng.choice([None, 0, 1, 2]), "window_bytes": rng.choice([200, 2000, 10**9])}
    return Planner(lengths, (lengths + 10).astype(np.uint32), shard_edges, **settings | changes)


def fits(planner, lengths):
    rows, samples = planner.limits.rows or math.inf, planner.limits.samples or math.inf
    return len(lengths) == 1 or (len(lengths) <= rows and len(lengths) * max(lengths) <= samples)


def is_possible(planner, rows, world_size):
    """Found by dynamic programming, unlike the planner's own answer."""
    lengths, fewest = sorted(planner.lengths[list(rows)].tolist()), [0]
    for end in range(1, len(lengths) + 1):
        options = []
        while len(options) < end and fits(planner, [lengths[end - 1]] * (len(options) + 1)):
            options.append(fewest[end - len(options) - 1])
        fewest.append(min(options) + 1)
    return world_size * math.ceil(fewest[-1] / world_size) <= len(lengths)


def batches(schedule):
    return [rows.tolist() for window in schedule.windows() for rows in window]


def job(planner, position, world_size):
    return [Schedule(planner, position, rank, world_size) for rank in range(world_size)]


def run(schedules, steps):
    """The rows that all ranks get in their next `steps` steps."""
    rows = [row for schedule in schedules for batch in batches(schedule)[:steps] for row in batch]
    for schedule in schedules * steps:
        schedule.advance()
    return rows


def test_every_row_comes_once_in_equal_steps_whenever_that_is_possible():
    outcomes = Counter()
    for seed in range(400):
        rng = random.Random(seed)
        planner, world_size, start = random_planner(rng), rng.randint(1, 7), Position(rng.randint(0, 5))
        everything = list(range(len(planner.lengths)))
        outcomes[possible := is_possible(planner, everything, world_size)] += 1
        if not possible:
            with pytest.raises(TooFewUtterancesError):
                Schedule(planner, start, 0, world_size)
            continue
        schedules = job(planner, start, world_size)
        ranks = [batches(schedule) for schedule in schedules]
        assert len({*map(len, ranks), *map(len, schedules)}) == 1, seed
        assert sorted(row for rank in ranks for batch in rank for row in batch) == everything, seed
        assert all(batch and fits(planner, planner.lengths[batch]) for rank in ranks for batch in rank), seed
    assert min(outcomes[True], outcomes[False]) > 50


def test_uneven_steps_always_have_a_plan_and_resume_on_any_size():
    for seed in range(60):
        rng = random.Random(seed)
        planner = random_planner(rng, even_steps=False)
        schedules = job(planner, Position(0), rng.randint(1, 9))
        assert [len(batches(schedule)) for schedule in schedules] == [len(schedule) for schedule in schedules]
        seen = run(schedules, rng.randint(0, max(map(len, schedules))))
        seen += run(job(planner, schedules[0].position, rng.randint(1, 9)), len(planner.lengths))
        assert sorted(seen) == list(range(len(planner.lengths))), seed


def test_a_restore_at_any_step_gives_the_batches_that_would_have_come():
    for seed in range(60):
        rng = random.Random(seed)
        planner, world_size = random_planner(rng, most=60, even_steps=bool(seed % 2)), rng.randint(1, 3)
        if is_possible(planner, range(len(planner.lengths)), world_size):
            schedule = Schedule(planner, Position(seed), world_size - 1, world_size)
            expected = batches(schedule)
            for step in range(len(expected) + 1):
                restored = Schedule(planner, schedule.position, world_size - 1, world_size)
                assert (batches(restored), len(restored)) == (expected[step:], len(expected)), seed
                schedule.advance()


def test_changes_of_world_size_lose_and_repeat_nothing_across_epochs():
    carried = 0
    for seed in range(25):
        rng = random.Random(seed)
        planner = random_planner(rng, limits=rng.choice([Limits(3, None), Limits(None, 300)]))
        everything = range(len(planner.lengths))
        sizes = [size for size in range(1, 7) if is_possible(planner, everything, size)]
        position, owed = Position(0), Counter(everything)
        for _ in range(15):
            schedules = job(planner, position, world_size := rng.choice(sizes))
            left = len(schedules[0]) - position.step
            assert {len(batches(schedule)) for schedule in schedules} == {left}, seed
            assert bool(left) == bool(owed and is_possible(planner, owed.elements(), world_size)), seed
            seen = Counter(run(schedules, steps := rng.choice([rng.randint(0, left), max(0, left - 1)])))
            assert seen <= owed, seed
            owed -= seen
            (position,) = {schedule.position for schedule in schedules}
            if steps == left:
                assert not (left and owed), seed
                carried += bool(owed)
                position, owed = schedules[0].start_of(position.epoch + 1), owed + Counter(everything)
    assert carried > 5


def steady_planner(count, limits, seed=0, **changes):
    lengths = (16000 + random_bits(count, "lengths") % np.uint64(200_000)).astype(np.int32)
    shard_edges = np.array([0, count // 7, count // 2, count])
    return Planner(lengths, (lengths + 3000).astype(np.uint32), shard_edges, limits, seed, **changes)


def test_dozens_of_changes_within_one_epoch():
    planner, position, seen = steady_planner(1500, Limits(4, None)), Position(0), []
    for change in range(40):
        schedules = job(planner, position, 1 + change % 3)
        seen += run(schedules, 2)
        position = schedules[0].position
    assert len(json.dumps(position)) < 500
    assert sorted(seen + run(job(planner, position, 5), 1500)) == list(range(1500))


def test_a_remainder_too_small_opens_the_next_epoch():
    planner = steady_planner(200, Limits(2, None))
    (before,) = job(planner, Position(0), 1)
    remainder = batches(before)[-1]
    run([before], len(before) - 1)
    after = job(planner, before.position, 3)
    assert batches(after[0]) == []
    following = job(planner, after[0].start_of(1), 3)
    assert set(remainder) <= set(opening := run(following, 1))
    assert sorted(opening + run(following, 200)) == sorted([*remainder, *range(200)])


def test_batches_of_one_restore_even_where_no_equal_steps_can_hold_the_remainder(caplog):
    planner = steady_planner(12, Limits(1, None))
    before = job(planner, Position(0), 2)
    run(before, 4)
    following = job(planner, job(planner, before[0].position, 3)[0].start_of(1), 3)
    assert {len(schedule) for schedule in following} == {5}
    assert set(run(following, 5)) == set(range(12))
    assert "1 utterances left from epoch 0" in caplog.text


@pytest.mark.parametrize(("count", "world_size"), [(60, 1), (60, 2), (1000, 1), (6000, 1), (6000, 4)])
def test_each_epoch_and_seed_has_new_batches(count, world_size):
    def epoch(number, seed):
        schedules = job(steady_planner(count, Limits(None, 10**6), seed), Position(number), world_size)
        return {frozenset(batch) for schedule in schedules for batch in batches(schedule)}

    first = epoch(0, seed=0)
    assert first == epoch(0, seed=0)
    assert len(first & epoch(1, seed=0)) < len(first) / 2
    assert len(first & epoch(0, seed=1)) < len(first) / 2
    assert epoch(0, seed=None) == epoch(1, seed=None)


def test_batches_of_a_fixed_size_are_full_but_for_the_last_two():
    (schedule,) = job(steady_planner(10_001, Limits(32, None)), Position(0), 1)
    assert len(schedule) == math.ceil(10_001 / 32)
    assert sum(len(batch) < 32 for batch in batches(schedule)) <= 2


@pytest.mark.parametrize("world_size", [1, 5, 16])
def test_padding_is_low_and_no_batch_is_tiny(world_size):
    planner = steady_planner(15_000, Limits(None, 200 * 16000))  # 30 hours
    ranks = job(planner, Position(0), world_size)
    padded = [len(batch) * int(planner.lengths[batch].max()) for rank in ranks for batch in batches(rank)]
    assert planner.lengths.sum() / sum(padded) > 0.95
    assert min(padded) > 10 * 16000


def test_a_few_more_batches_lower_the_padding_of_small_shares():
    lengths = (16000 * 0.3 * 50 ** (random_bits(14_000, "calls") / 2**64)).astype(np.int32)  # 0.3 to 15 s, most short

    def steps_and_padding(rows):
        planner = Planner(lengths, lengths.astype(np.uint32), np.array([0, 14_000]), Limits(rows, 200 * 16000), 0)
        ranks = job(planner, Position(0), 8)
        padded = sum(len(batch) * int(lengths[batch].max()) for rank in ranks for batch in batches(rank))
        return len(ranks[0]), 1 - lengths.sum() / padded

    (fewest, most_padding), (steps, padding) = steps_and_padding(rows=14_000), steps_and_padding(rows=None)
    assert fewest < steps <= 1.1 * fewest
    assert padding < 0.9 * most_padding


def test_planning_and_restoring_take_little_memory_for_each_utterance():
    planner = steady_planner(count := 500_000, Limits(None, 200 * 16000))
    tracemalloc.start()
    try:
        Schedule(planner, Position(0, ((8, 1000),)), 0, 3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 4 * count < peak < 32 * count  # the catalog has 28 bytes more


@pytest.mark.parametrize(
    ("count", "limits", "seed", "position", "world_size", "expected"),
    [
        (300, Limits(None, 10**6), 0, Position(0), 1, "fdbf17293408692d"),
        (9000, Limits(None, 3_200_000), 0, Position(3), 2, "d444cb3cff30639b"),
        (9000, Limits(32, None), 7, Position(1, ((4, 20), (2, 11))), 3, "05d13ec641127582"),
        (9000, Limits(24, 3_200_000), None, Position(0), 3, "20bd4f06f1a643fd"),
        (51, Limits(None, 150_000), 0, Position(0), 15, "59a7b03ced9802dc"),
        (200, Limits(2, None), 0, Position(1, (), (((1, 99),),)), 3, "83ecc8f73b912e84"),
    ],
)
def test_the_order_is_the_one_that_saved_states_expect(count, limits, seed, position, world_size, expected):
    ranks = [batches(schedule) for schedule in job(steady_planner(count, limits, seed), position, world_size)]
    assert xxhash.xxh3_64_hexdigest(json.dumps(ranks).encode()) == expected
