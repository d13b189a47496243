"""Streams on datasets that are annotated, filtered and appended to, even while they run."""

import json
import subprocess
import sys
import threading
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import soundfile

from speechshards.converters import annotate, convert
from speechshards.loaders import DataError, ShardStream, UsageError
from speechshards.loaders.core.format import columns
from speechshards.loaders.stream.catalog import catalog
from speechshards.loaders.stream.plan import shape

QUIET = {"workers": 1, "progress": False}


def names(numbers):
    return [f"u{number:03d}" for number in numbers]


def ids(*loops):
    return sorted(key for loop in loops for batch in loop for key in batch["id"])


@pytest.fixture
def add(tmp_path):
    """Appends these numbered utterances to a split of `out`."""

    def add(out, numbers, split="train"):
        (folder := tmp_path / f"in{numbers[0]}").mkdir(exist_ok=True)
        for number in numbers:
            samples = np.random.default_rng(number).integers(-9000, 9000, 800 + 80 * (number % 9), np.int16)
            soundfile.write(folder / f"{number}.wav", samples, 16000)
        lines = [f"{key},{number}.wav,words {number}" for key, number in zip(names(numbers), numbers, strict=True)]
        (manifest := folder / f"{split}.csv").write_text("\n".join(["id,path,text", *lines]))
        convert("manifest", manifest, out, append=True, **QUIET)
        return out

    return add


def score(out, wer, count=40, **more):
    table = pa.table({"id": names(range(count)), "wer": [float(wer(number)) for number in range(count)], **more})
    annotate(out, table, overwrite=True, **QUIET)


@pytest.fixture
def out(add, tmp_path):
    score(out := add(tmp_path / "out", range(40)), lambda number: number / 100)
    return out


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """A large table is read in parts, and again for each window but the first."""
    if request.param == "large":
        monkeypatch.setattr(columns, "WHOLE_BYTES", 0)
        monkeypatch.setattr(catalog, "HELD_ROWS", 0)


def job(url, world_size, state, **settings):
    streams = [ShardStream(url, rank=rank, world_size=world_size, **settings) for rank in range(world_size)]
    for stream in streams if state else ():
        stream.load_state_dict(json.loads(json.dumps(state)))
    return streams


@pytest.mark.usefixtures("any_size")
def test_annotations_of_any_type_arrive_with_their_rows(out, small):
    more = {"words": [[{"at": n / 2, "word": "a"}] * (n % 3) for n in range(30)], "a.b": [str(n) for n in range(30)]}
    score(out, lambda number: number / 100, 30, **more)
    for batch in (batch for stream in job([out, small.path], 2, None, batch_size=7) for batch in stream):
        for key, wer, words, dotted in zip(batch["id"], batch["wer"], batch["words"], batch["a.b"], strict=True):
            number = int(key[1:]) if len(key) == 4 else None
            assert wer == (None if number is None else number / 100)
            assert (words, dotted) == ((more["words"][number], str(number)) if number in range(30) else (None, None))
    assert next(iter(ShardStream(out, columns=["a.b"]))).keys() == {"id", "audio", "lengths", "a.b"}


def test_annotations_need_neither_duckdb_nor_pandas(out):
    program = f"""
import sys
from speechshards.loaders import ShardStream
assert next(iter(ShardStream({str(out)!r})))["wer"] and not sys.modules.keys() & {{"duckdb", "pandas"}}
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


@pytest.mark.usefixtures("any_size")
def test_conditions_apply_before_planning(out, small):
    streams = job(out, 3, None, batch_size=2, where="wer < 0.25 AND text NOT LIKE '%7'", columns=[])
    assert len(set(map(len, streams))) == 1 and streams[0].utterances == 23
    assert ids(*streams) == names(number for number in range(25) if number % 10 != 7)
    both = ShardStream([{"url": out, "where": "wer >= 0.38"}, small.path], where="id LIKE '%9'")
    assert ids(both) == sorted(["u039", *(key for key in small.ids if key.endswith("9"))])
    with pytest.raises(UsageError, match=r"entry 2: The condition .* names wer, which is not a column"):
        ShardStream([out, small.path], where="wer < 1")
    with pytest.raises(DataError, match=r"entry 1: none of the 40 utterances .* passes where='wer > 9'"):
        ShardStream([{"url": out, "where": "wer > 9"}])


def test_a_state_goes_by_the_rows_that_its_condition_keeps(out):
    stream = ShardStream(out, batch_size=4, where="wer < 0.2")
    seen, state = ids(islice(stream, 2)), stream.state_dict()
    score(out, lambda number: number / 100 if number < 30 else 9, note=["new"] * 40)
    annotate(out, pa.table({"id": ["u003"], "text": ["mended " * 200]}), overwrite=True, **QUIET)
    assert sorted(seen + ids(*job(out, 2, state, batch_size=4, where="0.195 > WER"))) == names(range(20))
    score(out, lambda number: (number + 1) % 40 / 100)  # as many rows, but other ones
    for where in "wer < 0.2", None:
        with pytest.raises(UsageError, match="`where` that kept other rows"):
            job(out, 1, state, batch_size=4, where=where)


@pytest.mark.slow
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("store", ["disk", "bucket"])
def test_a_running_stream_outlives_appends_and_annotations_but_not_a_rewrite(add, tmp_path, store, request):
    out = tmp_path / "out" if store == "disk" else f"{request.getfixturevalue('bucket')}/out"
    score(add(out, range(40)), lambda number: number)
    stream = ShardStream(out, batch_size=4)
    changes = (lambda: score(out, lambda number: number, note=["a"] * 40)), (lambda: add(out, range(40, 50)))
    for change in changes:
        first = next(loop := iter(stream))
        change()
        assert ids([first], loop) == ids(batches := list(stream)) == names(range(40))
        assert all(batch["wer"] == [int(key[1:]) for key in batch["id"]] for batch in batches)
    annotate(out, pa.table({"id": ["u003"], "text": ["mended"]}), overwrite=True, **QUIET)
    with pytest.raises(DataError, match="the dataset has changed"):
        list(stream)


def test_a_running_stream_waits_for_the_end_of_a_commit(out):
    patient, hasty = ShardStream(out), ShardStream(out, retry_seconds=0)
    score(out, lambda number: 1)
    aside = (out / "index.json").rename(out / "aside")
    with pytest.raises(DataError, match="the dataset has changed"):
        list(hasty)
    threading.Timer(0.2, aside.rename, [out / "index.json"]).start()
    assert [batch["wer"] for batch in patient] == [[1] * 40]


@pytest.mark.slow
@pytest.mark.parametrize("steps", [0, 3, 10], ids=["at the start", "in the middle", "at the last step"])
@pytest.mark.parametrize("by_windows", [False, True])
def test_a_saved_run_takes_in_appended_rows_with_its_next_epoch(out, add, monkeypatch, steps, by_windows):
    if by_windows:
        monkeypatch.setattr(shape, "SMALL_POOL", 0)
    add(out, range(100, 120), "dev")
    settings = {"split": "train+dev", "batch_size": 3}
    streams, old = job(out, 2, None, **settings), names([*range(40), *range(100, 120)])
    seen, state = ids(*(islice(stream, steps) for stream in streams)), streams[0].state_dict()
    expected = [batch["id"] for batch in job(out, 2, state, **settings)[1]]
    add(out, range(40, 52))
    if steps:
        assert [batch["id"] for batch in job(out, 2, state, **settings)[1]] == expected
        streams = job(out, 3, state, **settings)
        seen += ids(*(islice(stream, min(1, len(stream) - steps)) for stream in streams))
        add(out, range(120, 126), "dev")
        streams = job(out, 1, streams[0].state_dict(), **settings)
        assert sorted(seen + ids(*streams)) == old
    else:
        streams = job(out, 1, state, **settings)
    everything = ids(ShardStream(out, **settings))
    assert len(streams[0]) == len(everything) // 3 > 20
    assert ids(*streams) == ids(*streams) == everything


def test_only_the_dataset_that_has_grown_begins_a_new_pass(out, add, small):
    entries, settings = [{"url": out, "weight": 1}, {"url": small.path, "weight": 4}], {"batch_size": 4}
    (stream,) = job(entries, 1, None, epoch_hours=0.003, **settings)
    seen = Counter(ids(stream, islice(stream, 2)))
    add(out, range(40, 50))
    (stream,) = job(entries[::-1], 1, stream.state_dict(), epoch_hours=0.003, **settings)
    seen.update(ids(stream))
    assert not seen.keys() & set(names(range(40, 50)))
    seen.update(ids(stream, stream))
    assert seen.keys() >= set(names(range(50)))
    assert {seen[key] for key in small.ids} == {1, 2}
