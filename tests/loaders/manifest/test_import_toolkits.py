"""What other toolkits write. Lhotse writes its own files here, and Kaldi's too."""

import json
import tarfile
import zipfile

import numpy as np
import pytest

from speechshards.loaders import DamageError, DataError


@pytest.fixture
def lhotse():
    module = pytest.importorskip("lhotse")
    with module.audio_backend("LibsndfileBackend"):  # the others need torchaudio
        yield module


@pytest.fixture
def call(home, lhotse):
    """A two-channel call, with three supervisions of which two overlap."""
    samples = home.audio("call.wav", 3, channels=2)
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file(home.folder / "call.wav")])
    spans = {"u1": (0.1, 0.9, 0), "u2": (0.50003, 1.20004, 1), "u3": (2.0, 1.0, 0)}
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(key, "call", *span, text=f"say {key}", speaker=f"s{span[2]}", custom={"topic": 7})
        for key, span in spans.items()
    )
    expected = {
        key: samples[round(start * 16000) :, channel][: round(length * 16000)]
        for key, (start, length, channel) in spans.items()
    }
    return recordings, supervisions, expected


def audio_of(rows):
    return {key: row["audio"] for key, row in rows.items()}


@pytest.mark.parametrize("kind", ["pair", "cuts", "trimmed", "windows"])
def test_lhotse_gives_one_utterance_for_each_supervision(home, lhotse, call, kind):
    recordings, supervisions, expected = call
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    recordings.to_file(home.folder / "my_calls_recordings_dev-1.jsonl.gz")
    written = {
        "pair": supervisions,
        "cuts": cuts,
        "trimmed": cuts.trim_to_supervisions(keep_all_channels=True),
        "windows": cuts.cut_into_windows(0.7),
    }
    name = f"my_calls_{'supervisions' if kind == 'pair' else 'cuts'}_dev-1.jsonl"
    written[kind].to_file(home.folder / name)
    rows = home.convert(name)
    np.testing.assert_equal(audio_of(rows), expected)
    assert (rows["u2"]["text"], rows["u2"]["speaker_id"], rows["u2"]["topic"]) == ("say u2", "s1", 7)
    assert list(home.result.index.splits) == ["dev_1"]


def test_lhotse_with_a_file_for_each_channel(home, lhotse):
    sources = [lhotse.AudioSource("file", [n], str(home.folder / name)) for n, name in enumerate(("a.wav", "b.wav"))]
    recording = lhotse.Recording("r", sources, 16000, 16000, 1.0)
    lhotse.RecordingSet.from_recordings([recording]).to_file(home.folder / "recordings.json")
    with pytest.raises(DamageError, match="channel=N"):
        home.convert("recordings.json")
    assert np.array_equal(home.convert("recordings.json", channel=1)["r"]["audio"], home.b)


def test_lhotse_audio_that_only_lhotse_can_make_is_damage(home, lhotse):
    cut = lhotse.Recording.from_file(home.folder / "a.wav").to_cut()
    for changed, cause in ((cut.perturb_volume(2), "Volume"), (cut.pad(2), "MixedCut")):
        lhotse.CutSet.from_cuts([changed]).to_file(home.folder / "cuts.jsonl")
        with pytest.raises(DamageError, match=f"{cause}.*save_audios"):
            home.convert("cuts.jsonl")


def test_commands_are_never_run(home):
    command = f"touch {home.folder}/ran"
    source = {"type": "command", "channels": [0], "source": command}
    home.write(
        "recordings.jsonl",
        json.dumps({"id": "r", "sources": [source], "sampling_rate": 8000, "num_samples": 8, "duration": 0.001}),
    )
    home.write("data/wav.scp", f"r {command} |\n")
    for name in ("recordings.jsonl", "data"):
        with pytest.raises(DamageError, match=r"never run\. Run it yourself"):
            home.convert(name)
    assert not (home.folder / "ran").exists()


def test_a_kaldi_folder_that_lhotse_wrote(home, lhotse):
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file(home.folder / "a.wav")])
    segment = lhotse.SupervisionSegment("s-1", "a", 0.25, 0.5, text="two  words", speaker="s")
    lhotse.kaldi.export_to_kaldi(recordings, lhotse.SupervisionSet.from_segments([segment]), home.folder / "dev")
    row = home.convert("dev")["s-1"]
    assert (row["text"], row["speaker_id"]) == ("two  words", "s") and np.array_equal(row["audio"], home.a[4000:12000])


def test_kaldi_paths_start_at_the_recipe_and_its_files_must_agree(home):
    both = home.audio("my audio/two.wav", channels=2)
    files = {
        "wav.scp": "r\tmy audio/two.wav\n",
        "segments": "u r 0.5 -1 1\nv r 0 0.5 0\n",
        "text": "\ufeffu hi\r\nv\r\n",
        "utt2spk": "u ann\nv v\n",
        "spk2gender": "ann f\n",
    }
    for name, content in files.items():
        home.write(f"data/train-a/{name}", content)
    rows = home.convert("data/train-a")
    np.testing.assert_equal(audio_of(rows), {"u": both[8000:, 1], "v": both[:8000, 0]})
    assert [(rows[key]["text"], rows[key]["speaker_id"], rows[key]["gender"]) for key in "uv"] == [
        ("hi", "ann", "f"),
        ("", None, None),
    ]
    assert list(home.result.index.splits) == ["train_a"]
    for text, cause in (
        ("u a\n", "v: it has no line in text"),
        ("u a\nv b\nw c\n", "w: it has no line in segments"),
        ("u a\nv b\nv c\n", "more than once"),
    ):
        home.write("data/train-a/text", text)
        with pytest.raises(DamageError, match=cause):
            home.convert("data/train-a", out="other")


def test_nemo_cuts_at_offsets_and_not_at_rounded_durations(home):
    lines = [
        {"audio_filepath": "a.wav", "duration": 0.99, "text": "x", "lang": "en"},
        {"audio_filepath": "b.wav", "offset": 0.25, "duration": 0.5},
        {"audio_filepath": "gone.wav", "duration": 1, "_skipme": True},
    ]
    rows = home.convert("train.json", "\n".join(map(json.dumps, lines)))
    np.testing.assert_equal(audio_of(rows), {"a": home.a, "b-00000250-00000750": home.b[4000:12000]})
    assert rows["a"]["lang"] == "en"


@pytest.mark.parametrize("name", ["tarred_audio_manifest.json", "sharded_manifests/manifest_0.json"])
def test_nemo_tars(home, name):
    long = "folder_" * 20 + "b"
    lines = [
        {"audio_filepath": "a.wav", "shard_id": 0, "duration": 1, "text": "x"},
        {"audio_filepath": f"{long}-sub1.wav", "shard_id": 0, "offset": 0.5, "duration": 0.5, "text": "y"},
    ]
    home.write(f"dev/{name}", "\n".join(map(json.dumps, lines)))
    with tarfile.open(home.folder / "dev/audio_0.tar", "w") as tar:
        tar.add(home.folder / "a.wav", "a.wav")
        tar.add(home.folder / "b.wav", f"{long}.wav")
    rows = home.convert(f"dev/{name}")
    np.testing.assert_equal(audio_of(rows), {"a": home.a, f"{long}-00000500-00001000": home.b[8000:]})
    assert list(home.result.index.splits) == ["dev"]


def test_speechbrain_segments_count_samples(home):
    both = home.audio("call.wav", rate=8000, channels=2)
    content = "ID,duration,start,stop,channel,wav,words,spk_id\nu,0.25,2000,4000,B,$data_root/call.wav,hi,007\n"
    row = home.convert("train.csv", content, sampling_rate="native")["u"]
    assert np.array_equal(row["audio"], both[2000:4000, 1]) and (row["text"], row["speaker_id"]) == ("hi", "007")
    with pytest.raises(DamageError, match=r"counts samples.*start_column"):
        home.convert("train.csv", content.replace("2000,4000", "0,1"), "seconds")


def test_speechbrain_json(home):
    entries = {
        "u": {"wav": {"file": "{data_root}/a.wav", "start": 100, "stop": 900}, "words": "{{x}} $5"},
        "v": {"wav": {"file": "{data_root}/b.wav", "start": 8000, "stop": 8000}, "words": ""},
    }
    rows = home.convert("lists/train.json", json.dumps(entries), audio_root=home.folder)
    np.testing.assert_equal(audio_of(rows), {"u": home.a[100:900], "v": home.b[8000:]})
    assert rows["u"]["text"] == "{x} $5"
    with pytest.raises(DamageError, match="the id u is listed more than once"):
        home.convert("train.json", json.dumps(entries, indent=1).replace('"v"', '"u"'), "twice")


def test_fairseq_slices_and_labels(home):
    with zipfile.ZipFile(home.folder / "all.zip", "w") as archive:
        archive.write(home.folder / "b.wav", "b.wav")
    size = (home.folder / "b.wav").stat().st_size
    home.write("lists/train.LTR", "H I | Y O U |\n\n")
    rows = home.convert("lists/train.tsv", f"{home.folder}\na.wav\t16000\nall.zip:35:{size}\t16000\n")
    np.testing.assert_equal(audio_of(rows), {"a": home.a, "all-35": home.b})
    assert (rows["a"]["text"], rows["all-35"]["text"]) == ("HI YOU", "")
    home.write("lists/train.wrd", "HI YOU\n")
    with pytest.raises(DataError, match=r"train\.wrd: has 1 lines, but train\.tsv lists 2"):
        home.convert("lists/train.tsv")


def test_an_audiofolder_with_a_folder_for_each_split(home):
    for split in ("train", "test"):
        samples = home.audio(f"set/{split}/007.flac")
        home.write(f"set/{split}/metadata.csv", f"file_name,transcription,start,end\n007.flac,{split},0.5,1.5\n")
    row = home.convert("set/test")["007"]
    assert np.array_equal(row["audio"], samples) and (row["text"], row["start"]) == ("test", "0.5")
    home.convert("set")
    assert sorted(home.result.index.splits) == ["test", "train"]
