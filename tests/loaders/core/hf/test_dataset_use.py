"""What people do with any other dataset."""

import json
import pickle

import datasets
import numpy as np
import pytest
import soundfile
import soxr

from speechshards.loaders import UsageError, load_dataset, register
from support.rows import plain

either_way = pytest.mark.parametrize("streaming", [False, True], ids=["prepared", "streaming"])


@pytest.fixture
def load(corpora):
    return lambda **options: load_dataset("voicebank", data_dir=corpora / "voicebank", split="train", **options)


@either_way
def test_filter_map_and_shuffle(load, streaming):
    rows = plain(load())
    dropped = min(rows)
    changed = (
        load(streaming=streaming)
        .filter(lambda row: row["id"] != dropped)
        .map(lambda row: {"frames": len(row["audio"]["array"])})
        .shuffle(seed=1)
    )
    expected = {key: row | {"frames": round(row["duration"] * 16000)} for key, row in rows.items() if key != dropped}
    assert plain(changed) == expected


def test_map_on_several_processes_can_change_the_audio(load):
    def negate(row):
        return {"audio": {"array": -row["audio"]["array"], "sampling_rate": 16000}}

    for before, after in zip(load(), load().map(negate, num_proc=2), strict=True):
        np.testing.assert_array_equal(after["audio"]["array"], -before["audio"]["array"])


@either_way
def test_cast_resamples_and_torch_format_gives_tensors(load, streaming):
    rows = load(streaming=streaming)
    expected = soxr.resample(next(iter(rows))["audio"]["array"], 16000, 8000)
    row = next(iter(rows.cast_column("audio", datasets.Audio(sampling_rate=8000)).with_format("torch")))
    assert (row["audio"]["sampling_rate"], row["clean_audio"]["sampling_rate"]) == (8000, 16000)
    if not hasattr(row["audio"], "get_all_samples"):  # torchcodec has its own resampler, and gives NumPy arrays
        np.testing.assert_allclose(row["audio"]["array"].numpy(), expected, atol=1e-6)


def test_what_is_saved_is_standard_and_names_no_folder(load, corpora, tmp_path):
    load().save_to_disk(tmp_path)
    assert plain(datasets.load_from_disk(tmp_path)) == plain(load())
    assert json.loads((tmp_path / "dataset_info.json").read_text())["features"]["audio"]["_type"] == "Audio"
    assert not any(corpora.name.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert b"speechshards" not in pickle.dumps(load().features)


def test_push_to_hub(load, hub):
    load().push_to_hub("tester/voices", private=True)
    assert plain(load_dataset("tester/voices", split="train")) == plain(load())


def test_a_stream_resumes(load):
    stream = load(streaming=True)
    ids = [row["id"] for row in stream]
    for _ in zip(range(2), stream, strict=False):
        state = stream.state_dict()
    resumed = load(streaming=True)
    resumed.load_state_dict(state)
    assert [row["id"] for row in resumed] == ids[2:]


def test_other_audio_decodes_too(tmp_path):
    register()
    stereo = np.tile([0.5, 0.25], (100, 1))
    soundfile.write(tmp_path / "a.wav", stereo, 22050)
    rows = datasets.Dataset.from_dict({"audio": [str(tmp_path / "a.wav"), None]}).cast_column("audio", datasets.Audio())
    assert (rows[0]["audio"]["sampling_rate"], rows[0]["audio"]["array"].tolist()) == (22050, [0.375] * 100)
    assert rows[1]["audio"] is None


def test_audio_changed_in_place_is_encoded_anew():
    register()
    feature = datasets.Audio()
    stored = feature.encode_example({"array": np.full(50, 8192, np.int16), "sampling_rate": 8000})
    decoded = feature.decode_example(stored)
    if hasattr(decoded, "get_all_samples"):
        pytest.skip("torchcodec decodes here")
    assert feature.encode_example(decoded)["bytes"] is stored["bytes"]
    decoded["array"] *= 2
    assert feature.decode_example(feature.encode_example(decoded))["array"].tolist() == [0.5] * 50
    with pytest.raises(UsageError, match="is not audio"):
        feature.encode_example({"array": [0.0]})
