"""Tables in temporary files give what the same table in memory would."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from speechshards.loaders.core.tables import overflow
from speechshards.loaders.core.tables import sort as sorting
from speechshards.loaders.core.tables.batches import in_batches
from speechshards.loaders.core.tables.paged import PagedTable


def random_table(random, length):
    letters = ["a", "B", "é", "한", "\U0001f600", "\uffff"]
    return pa.table(
        {
            "id": ["".join(random.choice(letters, 4)) + str(number) for number in range(length)],
            "key": random.choice(random.integers(0, 1 << 64, 1 + length // 3, np.uint64), length),
            "words": [[{"word": "a" * n, "start": n / 2}] * n or None for n in random.integers(0, 4, length).tolist()],
            "nothing": pa.nulls(length),
        }
    )


def random_parts(random, table):
    cuts = [0, *sorted(random.integers(0, len(table) + 1, 12)), len(table)]
    return [table[cuts[number] : cuts[number + 1]] for number in range(len(cuts) - 1)]


@pytest.mark.parametrize("seed", range(6))
def test_any_stretch_and_any_rows_come_back(seed, monkeypatch):
    monkeypatch.setattr(overflow, "_HELD_SIZE", 3000)
    random = np.random.default_rng(seed)
    table = random_table(random, 1 + seed * 97)
    paged = PagedTable(random_parts(random, table), page_size=700)
    assert len(paged) == len(table) and paged.read().equals(table)
    assert pickle.loads(pickle.dumps(paged)).read().equals(table)
    for first in random.integers(0, len(table), 10).tolist():
        last = first + int(random.integers(1, 200))
        assert paged.read(["words", "id"], first, last).equals(table.select(["words", "id"])[first:last])
    rows = random.integers(0, len(table), 50)
    assert paged.take(rows).equals(table.take(rows))


def test_a_few_rows_do_not_take_their_page_along_to_a_worker():
    paged = PagedTable([pa.table({"number": np.arange(100_000)})])
    assert len(pickle.dumps(paged.read(None, 500, 510))) < 1000


@pytest.mark.parametrize("keys", [("id",), ("key", "id")])
@pytest.mark.parametrize("length", [1, 40, 3000])
def test_sorting_in_runs_equals_sorting_at_once(monkeypatch, keys, length):
    monkeypatch.setattr(sorting, "_RUN_SIZE", 16_000)
    random = np.random.default_rng(length)
    table = random_table(random, length)
    expected = table.sort_by([(key, "ascending") for key in keys])
    for rows in (table, expected, expected.take(np.arange(length)[::-1])):
        parts = list(sorting.sort(random_parts(random, rows), *keys))
        assert pa.concat_tables(parts).equals(expected)
        assert max(map(len, parts)) < 1000


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
def test_batches_do_not_depend_on_the_parts(size):
    random = np.random.default_rng(size)
    table = random_table(random, 100)
    expected = [table.slice(first, size) for first in range(0, 100, size)]
    assert list(in_batches(random_parts(random, table), size)) == expected
