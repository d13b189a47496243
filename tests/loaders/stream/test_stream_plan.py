"""The guarantees about order, as seeded properties over sizes, ranks, limits, weights and interruptions."""

import json
import math
import random
import tracemalloc
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import xxhash

from speechshards.loaders import ShardStream, UsageError
from speechshards.loaders.stream.plan import shape, walk
from support.corpora import make_shards
from support.links import enlarge

RATE = 1000  # so that hours of audio take little space and time


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """The seconds of each dataset's utterances, by its folder."""
    rng, home = np.random.default_rng(0), tmp_path_factory.mktemp("plans")
    seconds = {
        "one": [2],
        "few": rng.uniform(0.2, 9, 11),
        "equal": np.full(48, 3),
        "some": rng.uniform(1, 6, 90),
        "spread": 0.1 * 100 ** rng.random(160),
        "calls": rng.gamma(1.3, 3.2, 6000).clip(0.2, 16),
        "books": (17 - rng.gamma(2, 2.3, 2400)).clip(1.5),
    }
    rounded = {name: np.round(np.array(durations) * 200) / 200 for name, durations in seconds.items()}
    for name, durations in rounded.items():
        make_shards(home / name, durations, RATE, audio="wav", shard_size=len(durations) * 4000 + 50_000)
    return {name: (home / name, durations) for name, durations in rounded.items()}


def open_job(url, world_size, state=None, **settings):
    options = {"world_size": world_size, "threads": 1, "columns": ["dataset"] if isinstance(url, list) else []}
    streams = [ShardStream(url, rank=rank, **options, **settings) for rank in range(world_size)]
    for stream in streams if state else ():
        stream.load_state_dict(json.loads(json.dumps(state)))
    return streams


def take(streams, steps=None):
    """For each rank and step, the rows as (dataset, id, seconds)."""

    def rows(batch):
        names = batch.get("dataset") or [None] * len(batch["id"])
        return list(zip(names, batch["id"], (batch["lengths"] / RATE).tolist(), strict=True))

    return [list(map(rows, islice(stream, steps))) for stream in streams]


def rows_of(ranks):
    return Counter(row for batches in ranks for batch in batches for row in batch)


def every_row(datasets, names, is_named=True):
    return Counter(
        (name if is_named else None, f"u{number:05d}", seconds)
        for name in names
        for number, seconds in enumerate(datasets[name][1].tolist())
    )


def fits(seconds, batch_size=math.inf, batch_seconds=math.inf):
    return len(seconds) == 1 or (len(seconds) <= batch_size and len(seconds) * max(seconds) <= batch_seconds + 1e-9)


def check_steps(ranks, limits, steps):
    assert {len(batches) for batches in ranks} == {steps}
    assert all(batch and fits([row[2] for row in batch], **limits) for batches in ranks for batch in batches)


def is_possible(rows, world_size, limits):
    """Whether equal steps can hold them. Found by dynamic programming, unlike the planner's own answer."""
    seconds, fewest = sorted(row[2] for row in rows.elements()), [0]
    for end, longest in enumerate(seconds, 1):
        size = 1
        while size < end and fits([longest] * (size + 1), **limits):
            size += 1
        fewest.append(min(fewest[end - size :]) + 1)
    return world_size * math.ceil(fewest[-1] / world_size) <= len(seconds)


@pytest.fixture
def chance(request, monkeypatch):
    """Most seeds shrink the windows, so that a few hundred utterances are planned as millions would be."""
    rng = random.Random(request.param)
    if request.param % 3:
        monkeypatch.setattr(shape, "WINDOW_BYTES", rng.choice([100_000, 400_000]))
        monkeypatch.setattr(shape, "SMALL_POOL", 0)
    return rng


def seeds(count):
    return pytest.mark.parametrize("chance", range(count), indirect=True)


def some_limits(rng, smallest=1):
    size, seconds = rng.choice([smallest, 2, 3, 16]), rng.choice([4, 10, 20, 61.5]) + 20 * (smallest - 1)
    return rng.choice(
        [{"batch_size": size}, {"batch_seconds": seconds}, {"batch_size": size, "batch_seconds": seconds}]
    )


def some_mixture(rng, datasets):
    names = rng.sample(["one", "few", "equal", "some", "spread"], rng.randint(1, 3))
    return names, [{"url": datasets[name][0]} for name in names]


def with_weights(rng, entries):
    return [entry | {"weight": rng.choice([0.2, 1, 3])} for entry in entries]


@seeds(60)
def test_each_utterance_comes_once_in_equal_steps_whenever_that_is_possible(datasets, chance):
    (names, entries), limits, world_size = some_mixture(chance, datasets), some_limits(chance), chance.randint(1, 6)
    everything, settings = every_row(datasets, names), limits | {"shuffle": chance.random() < 0.8}
    if not is_possible(everything, world_size, limits):
        with pytest.raises(UsageError, match="same number of steps"):
            open_job(entries, world_size, **settings)
        streams = open_job(entries, world_size, even_steps=False, **settings)
        steps = list(map(len, streams))
        assert list(map(len, ranks := take(streams))) == steps and rows_of(ranks) == everything
        return
    streams = open_job(entries, world_size, **settings)
    steps = len(streams[0])
    for _ in range(2):
        check_steps(ranks := take(streams), limits, steps)
        assert rows_of(ranks) == everything and {len(stream) for stream in streams} == {steps}


@seeds(24)
def test_a_restore_gives_the_batches_that_would_have_come(datasets, chance):
    _, entries = some_mixture(chance, datasets)
    entries, world_size = chance.choice([entries, with_weights(chance, entries)]), chance.randint(1, 3)
    settings = some_limits(chance) | {"even_steps": False}
    stream, states, expected = open_job(entries, world_size, **settings)[0], [], []
    for _ in range(3):
        for batch in stream:
            expected.append(batch["id"])
            states.append(stream.state_dict())
    for step in {chance.randrange(len(states)), len(stream) - 1}:
        restored, rest = open_job(entries, world_size, states[step], **settings)[0], []
        for epoch in range(restored.epoch, 3):
            restored.set_epoch(epoch)
            rest += [batch["id"] for batch in restored]
        assert rest == expected[step + 1 :]
    (fresh, *_) = open_job(entries, world_size, **settings)
    fresh.set_epoch(2)
    assert [batch["id"] for batch in fresh] == expected[-len(stream) :]


@seeds(30)
def test_other_world_and_batch_sizes_get_exactly_the_unseen_utterances(datasets, chance):
    """Only where the rest cannot give equal steps do a few wait for the next epoch."""
    names = ["some", *chance.sample(["few", "equal", "spread"], chance.randint(0, 1))]
    entries, everything = [{"url": datasets[name][0]} for name in names], every_row(datasets, names)
    state, owed = None, everything
    for _ in range(8):
        world_size, limits = chance.randint(1, 4), some_limits(chance, smallest=2)
        streams = open_job(entries, world_size, state, **limits)
        left, possible = len(streams[0]) - streams[0].step, is_possible(owed, world_size, limits)
        steps = chance.choice([chance.randint(0, left), max(0, left - 1), None])
        check_steps(ranks := take(streams, steps), limits, left if steps is None else steps)
        assert rows_of(ranks) <= owed
        owed = owed - rows_of(ranks)
        if steps is None:
            assert not owed if possible else owed.total() < world_size
            owed += everything
        state = streams[0].state_dict()
        assert all(stream.state_dict() == state for stream in streams)


@pytest.mark.slow
@seeds(24)
def test_weighted_epochs_survive_interruptions_and_new_weights(datasets, chance):
    names, entries = some_mixture(chance, datasets)
    state, seen, hours = None, Counter(), chance.choice([None, 0.02, 0.1])
    for _ in range(4):
        weighted, limits, world_size = with_weights(chance, entries), some_limits(chance), chance.randint(1, 3)
        settings = {"epoch_hours": hours, "even_steps": False}
        streams = open_job(weighted, world_size, state, **limits, **settings)
        steps = len(streams[0])
        check_steps(whole := take(streams), limits, steps)
        assert {len(stream) for stream in streams} == {steps}

        streams = open_job(weighted, world_size, state, **limits, **settings)
        before = take(streams, chance.randint(1, steps))
        others = with_weights(chance, entries), chance.randint(1, 3), streams[0].state_dict()
        streams = open_job(*others, **some_limits(chance), **settings)
        assert rows_of(before + take(streams)) == rows_of(whole)
        state, seen = streams[0].state_dict(), seen + rows_of(whole)
        for name in names:
            counts = [seen[row] for row in every_row(datasets, [name])]
            assert max(counts) - min(counts) <= 1


def test_dozens_of_changes_within_one_epoch(datasets):
    url, state, ranks = datasets["spread"][0], None, []
    for change in range(24):
        streams = open_job(url, 1 + change % 3, state, batch_size=2 + change % 2)
        ranks += take(streams, 1)
        state = streams[0].state_dict()
    assert len(json.dumps(state)) < 1500
    assert rows_of(ranks + take(open_job(url, 2, state))) == every_row(datasets, ["spread"], is_named=False)


@pytest.mark.parametrize(("name", "world_size"), [("some", 1), ("some", 2), ("books", 4)])
def test_each_epoch_and_seed_has_new_batches(datasets, name, world_size):
    def epochs(count, **settings):
        streams = open_job(datasets[name][0], world_size, batch_size=8, **settings)
        return [{frozenset(batch) for rank in take(streams) for batch in rank} for _ in range(count)]

    (first, second), (other,), unshuffled = epochs(2), epochs(1, seed=1), epochs(2, shuffle=False)
    assert len(first & second) < len(first) / 2 > len(first & other)
    assert unshuffled[0] == unshuffled[1]


@pytest.mark.parametrize("limits", [{"batch_size": 16}, {"batch_seconds": 200}], ids=str)
@pytest.mark.parametrize("weights", [{"calls": 1}, {"calls": 1, "books": 2}], ids=str)
def test_ranks_keep_in_step_with_little_padding_and_steady_shares(datasets, monkeypatch, limits, weights):
    monkeypatch.setattr(shape, "SMALL_POOL", 0)
    monkeypatch.setattr(shape, "WINDOW_BYTES", shape.WINDOW_BYTES // 6)  # as many rows as in FLAC at 16 kHz
    monkeypatch.setattr(walk, "BLOCK_BYTES", walk.BLOCK_BYTES // 6)
    entries = [{"url": datasets[name][0], "weight": weight} for name, weight in weights.items()]
    ranks = take(open_job(entries, 8, epoch_hours=20, **limits))
    rows = np.array([list(map(len, batches)) for batches in ranks])
    longest = np.array([[max(row[2] for row in batch) for batch in batches] for batches in ranks])
    costs = rows * longest * (1 + longest / 30)
    assert costs.mean() / costs.max(axis=0).mean() > 0.95
    assert sum(row[2] for row in rows_of(ranks).elements()) / (rows * longest).sum() > 0.95
    assert rows.mean() > 15.8 if "batch_size" in limits else (rows * longest).mean() > 180
    assert abs(np.corrcoef(longest[0], np.arange(len(longest[0])))[0, 1]) < 0.2

    steps = len(ranks[0])
    for start, end, margin in (0, steps, 0.002), *((n * steps // 3, (n + 1) * steps // 3, 0.08) for n in range(3)):
        part = list(rows_of(batches[start:end] for batches in ranks).elements())
        share = sum(row[2] for row in part if row[0] == "calls") / sum(row[2] for row in part)
        assert share == pytest.approx(1 / sum(weights.values()), abs=margin)


def test_a_rank_takes_little_memory_for_each_utterance(datasets, tmp_path):
    def peak(count):
        url = enlarge(datasets["calls"][0], tmp_path / str(count), count)
        tracemalloc.start()
        try:
            stream = ShardStream(url, rank=5, world_size=512, batch_size=8)
            next(iter(stream))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1 < (peak(3_000_000) - peak(1_000_000)) / 2_000_000 < 6


@pytest.mark.parametrize(
    ("weights", "settings", "expected"),
    [
        ({"some": None}, {"batch_seconds": 20}, "45ed133e1d49ec01"),
        ({"spread": None, "some": None}, {"batch_size": 3, "shuffle": False}, "1a1b79d5536a335e"),
        ({"books": None}, {"batch_seconds": 100, "seed": 7}, "65bd86cb6f9d7bfd"),
        (
            {"calls": 1, "few": 0.1, "books": 2},
            {"batch_size": 12, "batch_seconds": 90, "epoch_hours": 3},
            "9ee8c79da97d73b3",
        ),
    ],
)
def test_the_order_is_the_one_that_saved_states_expect(datasets, monkeypatch, weights, settings, expected):
    monkeypatch.setattr(shape, "SMALL_POOL", 200)
    monkeypatch.setattr(shape, "WINDOW_BYTES", 2_000_000)
    entries = [{"url": datasets[name][0], "weight": weight} for name, weight in weights.items()]
    for stream in (streams := open_job(entries, 3, **settings)):
        stream.set_epoch(2)
    ranks = take(streams, 4)
    ranks += take(open_job(entries, 2, streams[0].state_dict(), **settings))
    assert xxhash.xxh3_64_hexdigest(json.dumps(ranks).encode()) == expected
