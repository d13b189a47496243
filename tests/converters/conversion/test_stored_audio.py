"""Opus, kept files, 24 bits, channels and levels, through every reader. The sentences are model-written."""

import io
import json
import shutil
from functools import partial

import datasets
import numpy as np
import pytest
import soundfile
import webdataset

from speechshards.converters import convert as convert_loudly
from speechshards.converters import info, verify
from speechshards.loaders import DataError, ShardStream, UsageError, load_dataset, register
from speechshards.loaders.corpus import SENTENCES, babble
from support.consumers import READERS
from support.corpora import read_shards, run_cli, tree

convert = partial(convert_loudly, workers=1, progress=False)
RATE = 24000
# Each with the source files' extension, the members' extension, and whether the channels stay apart.
CASES = {
    "opus": ({"audio": "opus", "bitrate": "48k"}, "flac", "opus", False),
    "kept mp3": ({"audio": "keep"}, "mp3", "mp3", False),
    "kept channels": ({"audio": "keep", "channels": "keep"}, "flac", "flac", True),
    "24 bits": ({"bits": 24, "channels": "keep", "sampling_rate": "native"}, "flac", "flac", True),
    "24-bit wav": ({"audio": "wav", "bits": 24, "normalize": "-23LUFS"}, "flac", "wav", False),
}


def recordings(folder, extension, channels=(2, 2, 2)):
    folder.mkdir(exist_ok=True)
    rng, lines = np.random.default_rng(0), ["id,path,text"]
    for number, count in enumerate(channels):
        samples = np.stack([babble(0.9 + number / 7, RATE, rng) * 0.7 / 32768 for _ in range(count)], axis=1)
        soundfile.write(folder / f"{number}.{extension}", samples, RATE, "PCM_24" if extension == "flac" else None)
        lines.append(f"u{number},{number}.{extension},{SENTENCES[number]}")
    (folder / "train.csv").write_text("\n".join(lines))
    return folder / "train.csv"


def members(out):
    return {each["__key__"]: each for each in webdataset.WebDataset(f"{out}/train/audio_0.tar", shardshuffle=False)}


@pytest.fixture(scope="module", params=CASES)
def stored(request, tmp_path_factory):
    """The folder, its members' extension, and each row's samples as soundfile reads them from stock webdataset."""
    options, source, extension, has_channels = CASES[request.param]
    folder = tmp_path_factory.mktemp("stored")
    formats = ["webdataset", "nemo", "lhotse", "speechbrain-json", "audiofolder"]
    convert("manifest", recordings(folder / "in", source), folder / "out", to=formats, **options)
    heard = {key: soundfile.read(io.BytesIO(each[extension]))[0].T for key, each in members(folder / "out").items()}
    return folder / "out", extension, {k: v if has_channels or v.ndim == 1 else v.mean(0) for k, v in heard.items()}


def assert_same(samples, expected):
    """Two decoders of one lossy file differ a little."""
    assert samples.shape == expected.shape and np.abs(samples - expected).max() < 2e-3 < np.abs(expected).max()


def test_the_stream_gives_it(stored):
    out, _, heard = stored
    (batch,) = ShardStream(out, batch_size=3)
    for key, audio, length in zip(batch["id"], batch["audio"], batch["lengths"], strict=True):
        assert_same(audio[..., :length], heard[key])
        assert not audio[..., length:].any()


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset_gives_it(stored, streaming):
    out, extension, heard = stored
    rows = load_dataset(out, split="train", streaming=streaming)
    for row in rows:
        assert_same(row["audio"]["array"], heard[row["id"]])
        assert row["audio"]["path"] == f"{row['id']}.{extension}"
    assert len(list(rows)) == 3


def test_stock_datasets_gives_it(stored):
    out, extension, heard = stored
    register()
    rows = datasets.load_dataset(str(out), split="train")
    for row in rows:
        assert_same(row[extension]["array"], heard[row["__key__"]])
    assert len(rows) == 3


@pytest.mark.parametrize("name", ["nemo", "lhotse", "speechbrain-json", "audiofolder"])
def test_consumers_read_it(stored, name):
    out, _, heard = stored
    found = READERS[name](out, "train")
    assert found.keys() == heard.keys()
    for key, row in found.items():
        frames = heard[key].shape[-1]
        assert row.samples.size in (frames, 2 * frames) and np.abs(row.samples).max() > 500


def test_it_is_verified_and_reported(stored, tmp_path):
    out, extension, _ = stored
    verify(out, decode=True, workers=1)
    assert info(out).to_html().count("<audio") >= 2
    file = next((copy := shutil.copytree(out, tmp_path / "out")).glob(f"audiofolder/train/*.{extension}"))
    file.write_bytes(file.read_bytes()[:-300] + bytes(300))
    with pytest.raises(DataError, match=file.name):
        verify(copy, workers=1)


def test_shards_of_it_stay_as_they_are_stored(stored, tmp_path):
    out, extension, _ = stored
    convert("shards", out, tmp_path, shard_size="10MB")
    before, after = (
        {key: (each[extension], each["json"]) for key, each in members(f).items()} for f in (out, tmp_path)
    )
    assert {k: (audio, json.loads(row)["id"]) for k, (audio, row) in after.items()} == {
        k: (audio, k) for k, (audio, _) in before.items()
    }
    assert all(json.loads(before[key][1]).items() <= json.loads(after[key][1]).items() for key in before)


def test_shards_of_it_change_when_asked(stored, tmp_path):
    convert("shards", stored[0], tmp_path, audio="flac", bits=16, channels="mono", sampling_rate=8000)
    rows = read_shards(tmp_path)["train"]
    assert {(row["rate"], row["audio"].ndim, row.get("num_channels", 1)) for row in rows} == {(8000, 1, 1)}


def test_it_is_pushed(stored, hub):
    from speechshards.converters import push

    out, _, heard = stored
    url = push(out, "me/stored", progress=False).url
    (batch,) = ShardStream(f"hf://datasets/{url.partition('/datasets/')[2]}", batch_size=3)
    assert sorted(batch["id"]) == sorted(heard)


def test_kept_files_and_24_bits_lose_nothing(tmp_path):
    manifest = recordings(tmp_path / "in", "flac")
    convert("manifest", manifest, tmp_path / "kept", audio="keep")
    convert("manifest", manifest, tmp_path / "wav", audio="wav", bits=24, channels="keep", sampling_rate="native")
    for number in range(3):
        assert members(tmp_path / "kept")[f"u{number}"]["flac"] == (file := tmp_path / f"in/{number}.flac").read_bytes()
        stored = soundfile.read(io.BytesIO(members(tmp_path / "wav")[f"u{number}"]["wav"]), dtype="int32")[0]
        assert np.array_equal(stored, soundfile.read(file, dtype="int32")[0])


def test_fewer_channels_are_padded_with_silence(tmp_path):
    convert("manifest", recordings(tmp_path / "in", "wav", (1, 4, 2)), tmp_path / "out", channels="keep")
    (batch,) = ShardStream(tmp_path / "out", batch_size=3)
    assert batch["audio"].shape[:2] == (3, 4)
    assert batch["audio"].any(axis=2).sum(axis=1).tolist() == batch["num_channels"]
    assert {row["audio"]["array"].ndim for row in load_dataset(tmp_path / "out", split="train")} == {1, 2}


def test_opus_is_small_and_the_same_on_every_run(corpora, shards, tmp_path):
    for name, workers in ("one", 1), ("two", 2):
        convert("librispeech", corpora / "librispeech", tmp_path / name, audio="opus", workers=workers)
    assert tree(tmp_path / "one") == tree(tmp_path / "two")
    opus, flac = (load_dataset(out, split="dev_clean") for out in (tmp_path / "one", shards / "librispeech"))
    assert list(opus["duration"]) == list(flac["duration"]) and opus.data.nbytes < flac.data.nbytes / 3


@pytest.mark.parametrize("workers", [1, 2])
def test_both_sides_of_a_pair_get_one_gain(corpora, shards, tmp_path, workers):
    convert("voicebank", corpora / "voicebank", tmp_path, split="test", normalize="-6dBFS", workers=workers)
    plain = {row["id"]: row for row in read_shards(shards / "voicebank")["test"]}
    for row in (rows := read_shards(tmp_path)["test"]):
        assert max(np.abs(row[side]).max() for side in ("audio", "clean_audio")) == pytest.approx(16423, abs=4)
        for side in "audio", "clean_audio":
            assert np.abs(plain[row["id"]][side] * 10 ** (row["gain_db"] / 20) - row[side]).max() < 2
    assert len(rows) == 6


def test_gains_add_up(corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path / "direct", split="dev", normalize="-3dBFS")
    convert("swb", corpora / "swb", tmp_path / "first", split="dev", normalize="-12dBFS")
    convert("shards", tmp_path / "first", tmp_path / "second", normalize="-3dBFS")
    direct, second = ([row["gain_db"] for row in read_shards(tmp_path / name)["dev"]] for name in ("direct", "second"))
    assert direct == pytest.approx(second, abs=0.01)


def test_keep_refuses_cuts_and_mixtures_and_leaves_nothing(corpora, tmp_path):
    with pytest.raises(DataError, match=r"only a part of it\. Use --audio flac or opus"):
        convert("swb", corpora / "swb", tmp_path / "out", audio="keep")
    recordings(tmp_path / "in", "flac")
    manifest = recordings(tmp_path / "in", "mp3")
    manifest.write_text(manifest.read_text().replace("1.mp3", "1.flac"))
    with pytest.raises(DataError, match=r"1\.flac: the split train has both flac and mp3"):
        convert("manifest", manifest, tmp_path / "out", audio="keep")
    (tmp_path / "in/1.flac").rename(tmp_path / "in/1.mp3")
    manifest.write_text(manifest.read_text().replace("1.flac", "1.mp3"))
    with pytest.raises(DataError, match="has both flac and mp3"):
        convert("manifest", manifest, tmp_path / "out", audio="keep")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"audio": "opus", "to": "kaldi"}, "kaldi cannot read opus"),
        ({"bits": 24, "to": ["webdataset", "deepspeech"]}, "deepspeech reads only mono 16-bit"),
        ({"channels": "keep", "to": "kaldi"}, "kaldi reads only mono 16-bit"),
        ({"audio": "keep", "to": "fairseq"}, "fairseq cannot read mp3"),
        ({"audio": "keep", "sampling_rate": 8000}, "keep changes nothing"),
        ({"audio": "opus", "to": "nemo", "in_place": True}, "stores no audio"),
        ({"bitrate": "24k"}, "only for --audio opus"),
        ({"audio": "mp3"}, "--audio is one of"),
    ],
)
def test_what_cannot_work_is_refused(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        convert("manifest", recordings(tmp_path / "in", "mp3"), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_what_was_done_to_the_audio_is_counted(tmp_path):
    manifest = recordings(tmp_path / "in", "wav", (1, 2, 2))
    soundfile.write(tmp_path / "in/0.wav", np.zeros(8000), 16000)
    told = run_cli("convert", "manifest", manifest, tmp_path / "out", "--normalize", "-23LUFS").stderr
    assert "Audio: 2 resampled, 2 mixed down, 1 silent" in told and "silent utterances: u0" in told
    report = info(tmp_path / "out")
    assert report.to_dict()["splits"]["train"]["remarks"] == {"resampled": 2, "mixed_down": 2, "silent": 1}
    assert "2 resampled, 2 mixed down, 1 silent" in report.to_text()


def test_headerless_audio_needs_its_rate(tmp_path):
    (tmp_path / "a.pcm").write_bytes(babble(1, 8000, np.random.default_rng(0)).tobytes())
    (manifest := tmp_path / "train.csv").write_text("path,text\na.pcm,one\n")
    with pytest.raises(DataError, match="raw_rate"):
        convert("manifest", manifest, tmp_path / "refused")
    assert convert("manifest", manifest, tmp_path / "option", raw_rate=8000).index.splits["train"].seconds == 1
    manifest.write_text("path,text,sampling_rate\na.pcm,one,8000\n")
    assert convert("manifest", manifest, tmp_path / "row").index.splits["train"].seconds == 1


@pytest.mark.parametrize("to", ["webdataset", "audiofolder"])
def test_stock_datasets_does_not_take_new_output_for_what_it_has_cached(to, tmp_path):
    register()
    manifest, folder = recordings(tmp_path / "in", "wav"), tmp_path / "out" / to.removeprefix("webdataset")
    for word in "ferry", "lorry":
        manifest.write_text(manifest.read_text().replace("ferry", word))
        convert("manifest", manifest, tmp_path / "out", to=to, overwrite=True)
        rows = datasets.load_dataset(str(folder), split="train")
        assert word in " ".join(rows["txt" if to == "webdataset" else "text"])
