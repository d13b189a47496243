"""Each folder here was written by a release, from the VoiceBank miniature. Add to them, but never make one anew."""

import json
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from speechshards.converters import convert, info, verify
from speechshards.loaders import ShardStream, load_dataset
from speechshards.loaders.core.format.index import FORMAT_VERSION
from speechshards.loaders.stream.state import STATE_VERSION
from support.corpora import read_shards

HERE = Path(__file__).parent
FOLDERS, STATES = sorted(HERE.glob("shards-*")), sorted(HERE.glob("state-*.json"))


def test_every_version_has_a_fixture():
    # The newest get their own with their release.
    assert len(FOLDERS) >= FORMAT_VERSION - 1 and len(STATES) >= STATE_VERSION - 1


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_shards_open_whole_in_every_reader(folder, tmp_path):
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


@pytest.mark.parametrize("path", STATES, ids=lambda path: path.name)
def test_a_saved_state_goes_on_with_the_utterances_that_would_have_come(path):
    saved = json.loads(path.read_text())
    stream = ShardStream(HERE / saved["folder"], **saved["arguments"])
    stream.load_state_dict(saved["state"])
    assert sorted(chain(*(batch["id"] for batch in stream))) == sorted(chain(*saved["rest"])) != []
