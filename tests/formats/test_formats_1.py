"""Written by release 0.1.0, from the VoiceBank miniature. Add to them, but never make one anew."""

import json
import shutil
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pytest
import xxhash

from speechshards.converters import convert, info, verify
from speechshards.loaders import ShardStream, UsageError, load_dataset
from speechshards.loaders.core.format.index import FORMAT_VERSION
from speechshards.loaders.stream.state import STATE_VERSION
from support.corpora import read_shards
from support.links import enlarge

HERE = Path(__file__).parent
OLD_SHARDS, OLD_RUNS = HERE / "states-1/shards", json.loads((HERE / "states-1/states.json").read_text())


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The data of the old runs, twice."""
    out = shutil.copytree(OLD_SHARDS, tmp_path_factory.mktemp("grown") / "out")
    rows = load_dataset(out, split="train").map(lambda each: {"id": f"new-{each}"}, input_columns="id")
    convert(rows, out, append=True, workers=1, progress=False)
    return out


def test_every_version_has_a_fixture():
    assert len(list(HERE.glob("shards-*"))) == FORMAT_VERSION
    assert len({path.stem for path in HERE.glob("states-*")}) == STATE_VERSION


def test_shards_open_whole_in_every_reader(tmp_path):
    folder = HERE / "shards-1"
    stored = {row["id"]: row for row in read_shards(folder)["test"]}
    assert verify(folder, decode=True, workers=1).splits["test"].utterances == len(stored) == 5
    assert "over the limit" in info(folder).to_text()

    (batch,) = ShardStream(folder, batch_size=5)
    streamed = dict(zip(batch["id"], batch["clean_audio"], strict=True))
    loaded = {row["id"]: row for row in load_dataset(str(folder), split="test", cache_dir=tmp_path / "cache")}
    convert("shards", folder, tmp_path / "out", sampling_rate="native", workers=1, progress=False)
    copied = {row["id"]: row for row in read_shards(tmp_path / "out")["test"]}
    for key, row in stored.items():
        assert np.array_equal(streamed[key][: len(row["audio"])] * 32768, row["clean_audio"])
        assert np.array_equal(loaded[key]["audio"]["array"] * 32768, row["audio"])
        assert np.array_equal(copied[key]["audio"], row["audio"])
        assert loaded[key]["phones"] == copied[key]["phones"] == row["phones"]


def test_a_saved_state_goes_on_with_the_utterances_that_would_have_come():
    saved = json.loads((HERE / "state-1.json").read_text())
    stream = ShardStream(HERE / saved["folder"], **saved["arguments"])
    stream.load_state_dict(saved["state"])
    assert sorted(chain(*(batch["id"] for batch in stream))) == sorted(chain(*saved["rest"])) != []


@pytest.mark.parametrize("run", OLD_RUNS, ids=lambda run: run["name"])
def test_a_state_of_version_1_goes_on_with_the_unseen_utterances(run, tmp_path):
    """`rest` is the count and a digest of the ids that the release went on with."""
    url = enlarge(OLD_SHARDS, tmp_path, run["enlarged"]) if run["enlarged"] else OLD_SHARDS
    state, seen = run["state"], []
    for world_size, steps, limits in (2, 1, {}), (1, None, {"batch_size": 70}):
        for rank in range(world_size):
            stream = ShardStream(url, rank=rank, world_size=world_size, columns=[], **run["arguments"] | limits)
            stream.load_state_dict(state)
            assert (stream.epoch, stream.step) == (run["state"]["epoch"], state["step"])
            seen += chain(
                *(batch["id"] for batch in islice(stream, min(steps or len(stream), len(stream) - stream.step)))
            )
        state = json.loads(json.dumps(stream.state_dict()))
    assert [len(seen), xxhash.xxh3_64_hexdigest(" ".join(sorted(seen)).encode())] == run["rest"]
    stream.set_epoch(run["state"]["epoch"] + 1)
    assert run["enlarged"] or sum(len(batch["id"]) for batch in stream) == stream.utterances


@pytest.mark.parametrize("run", [run for run in OLD_RUNS if not run["enlarged"]], ids=lambda run: run["name"])
def test_a_state_of_version_1_takes_in_appended_rows_with_its_next_epoch(run, grown):
    state, seen = run["state"], []
    for steps in 1, 999:  # by way of a state of today
        stream = ShardStream(grown, **run["arguments"])
        stream.load_state_dict(state)
        seen += chain(*(batch["id"] for batch in islice(stream, min(steps, len(stream) - stream.step))))
        state = json.loads(json.dumps(stream.state_dict()))
    stream.set_epoch(run["state"]["epoch"] + 1)
    everything = sorted(chain(*(batch["id"] for batch in stream)))
    assert len(everything) == stream.utterances and any(key.startswith("new") for key in everything)
    if run["state"]["history"] or run["state"]["unfinished"]:
        assert [len(seen), xxhash.xxh3_64_hexdigest(" ".join(sorted(seen)).encode())] == run["rest"]
    else:
        assert sorted(seen) == everything


def test_a_state_of_version_1_is_refused_for_other_data_or_after_an_edit():
    state, arguments = OLD_RUNS[1]["state"], OLD_RUNS[1]["arguments"]
    with pytest.raises(UsageError, match="utterances was 48 and is now 5"):
        ShardStream(HERE / "shards-1", **arguments).load_state_dict(state)
    with pytest.raises(UsageError, match="edited"):
        ShardStream(OLD_SHARDS, **arguments).load_state_dict(state | {"step": 99, "history": [[1, 99]]})
