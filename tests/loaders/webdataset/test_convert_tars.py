import tarfile

import numpy as np
import pytest
import webdataset

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError, load_dataset
from support.corpora import read_shards, upload
from support.foreign import assert_rows, encoded, write_corpus, write_tar
from support.media import sound
from support.rows import plain

A, B = (sound(0.2, seed=seed)[:, 0] for seed in (1, 2))
WAV, FLAC = encoded(A, "wav"), encoded(B)


def rows_of(home, members, tar_options=None, **options):
    write_tar(home.folder / "in/0.tar", members, **tar_options or {})
    return home.convert("in", overwrite=True, **options)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_tars_become_shards(home, mode):
    truth = write_corpus(home.folder / "in", mode=mode)
    row = home.convert("in")["S1_W3"]
    for split, rows in read_shards(home.out).items():
        assert_rows(rows, truth.pop(split))
    assert not truth and (row["raw_text"], row["dnsmos"], row["duration"]) == (" Say S1_W3.", 1.5, 0.5)
    home.convert("in")
    assert home.result.was_up_to_date


@pytest.mark.parametrize(
    ("pattern", "speakers"),
    [("train-{000..001}.tar", "12"), ("*-000.tar", "01"), ("train-002.tar", "3"), ("{dev,train}-*[12].tar", "23")],
)
def test_patterns(home, pattern, speakers):
    write_corpus(home.folder / "my [tars]")
    assert {row["speaker_id"] for row in home.convert(f"my [tars]/{pattern}").values()} == {f"S{n}" for n in speakers}


def test_a_pattern_that_misses_is_explained(home):
    write_corpus(home.folder / "in")
    for pattern, cause in (("train-{002..003}.tar", r"train-003\.tar: is missing"), ("test*", "names no tar")):
        with pytest.raises(DataError, match=cause):
            home.convert(f"in/{pattern}")


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_keys_with_slashes_dots_and_long_names(home, form):
    long = "folder/" * 20 + "한글"
    members = [("./spk/a.txt", "\ufeffone\r\n"), ("./spk/._a.wav", b"junk"), ("./spk/a.WAV", WAV), ("README", "hi")]
    members += [
        (f"{key}.{field}", value) for key in ("b.1.5", "b.2", long) for field, value in (("txt", key), ("flac", FLAC))
    ]
    rows = rows_of(home, members, {"format": form})
    assert {key: row["text"] for key, row in rows.items()} == {
        "spk/a": "one",
        "b.1.5": "b.1.5",
        "b.2": "b.2",
        long: long,
    }
    np.testing.assert_equal([rows["spk/a"]["audio"], rows[long]["audio"]], [A, B])


def test_what_webdataset_itself_writes(home):
    with webdataset.TarWriter(str(home.write("in/0.tar", b""))) as tar:
        tar.write({"__key__": "u", "noisy.wav": WAV, "clean.flac": FLAC, "txt": "one", "cls": 3, "npy": np.ones(2)})
    row = home.convert("in")["u"]
    np.testing.assert_equal([row["audio"], row["clean_audio"], row["cls"]], [A, B, "3"])
    row = home.convert("in", out="chosen", audio_column="clean.flac")["u"]
    assert np.array_equal(row["audio"], B) and "clean_audio" not in row


def test_keys_that_repeat_across_tars_take_in_the_tar(home):
    for name in ("set1/0", "set2/0"):
        write_tar(home.folder / f"in/{name}.tar", [("1.wav", WAV), ("1.json", {"text": [name]})])
    assert {key: row["text"] for key, row in home.convert("in").items()} == {"set1/0/1": "set1/0", "set2/0/1": "set2/0"}


def test_captions_do_not_pass_for_the_transcript(home):
    members = [("1.wav", WAV), ("1.json", {"text": ["A man talks."], "original_data": {"transcript": "said"}})]
    with pytest.raises(DataError, match=r"json\.text and json\.original_data\.transcript"):
        rows_of(home, members)
    row = rows_of(home, members, text_column="json.original_data.transcript")["1"]
    assert (row["text"], row["original_text"]) == ("said", ["A man talks."])


def test_joined_tars_are_read_whole(home):
    parts = (write_tar(home.folder / key, [(f"{key}.wav", WAV), (f"{key}.txt", key)]).read_bytes() for key in "uv")
    assert sorted(home.convert("in/0.tar", b"".join(parts))) == ["u", "v"]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([("a.wav", WAV)], "text_column=none.*convert manifest"),
        ([("a.wav", WAV), ("a.json", {"text": "x", "sentence": "y"})], "json.text and json.sentence"),
        ([("a.wav", WAV), ("a.json", {"text": ["x", "y"]})], r"one string.*text_column=json\.text\.0"),
        (
            [("a.wav", WAV), ("a.txt", "x"), ("b.wav", WAV), ("c.txt", "z"), ("b.txt", "y")],
            "b: it has no txt.*adjacent",
        ),
        ([("a.wav", WAV), ("a.flac", FLAC), ("a.txt", "x")], "audio_column=FIELD"),
        ([("a.wav", WAV), ("a.txt", "é".encode("cp1252"))], "not UTF-8"),
        ([("a.wav", WAV), ("a.json", "{")], "not valid JSON"),
        ([("a.wav", WAV), ("a.txt", "x"), ("a.txt", "y")], "stored twice"),
        ([(f"{key}.{f}", v) for key in "aba" for f, v in (("wav", WAV), ("txt", "x"))], "more than once"),
        ([("a.wav", WAV[:-99]), ("a.txt", "x")], r"0\.tar/a\.wav"),
    ],
)
def test_bad_samples_are_explained(home, members, cause):
    with pytest.raises(DataError, match=cause):
        rows_of(home, members)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_cut_off_tar_is_damage_and_the_rest_can_be_had(home, mode):
    write_corpus(home.folder / "in", mode=mode)
    (tar,) = (home.folder / "in").glob("train-001.*")
    tar.write_bytes(tar.read_bytes()[:-30_000])
    with pytest.raises(DamageError, match=r"train-001\.tar.*cut off"):
        home.convert("in")
    assert 18 <= len(home.convert("in", skip_damaged=True)) < 24


def test_in_a_bucket_to_manifests_by_several_workers(home, bucket):
    truth = write_corpus(home.folder / "in", "wav")
    tars = upload(home.folder / "in", bucket) + "/train-*.tar"
    convert("webdataset", tars, home.out, to=["webdataset", "nemo", "kaldi"], workers=2, progress=False)
    assert_rows(read_shards(home.out)["train"], truth["train"])
    assert len((home.out / "nemo/train.json").read_text().splitlines()) == 18


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset(home, streaming):
    write_corpus(home.folder / "in")
    home.convert("in")
    for _ in range(2):  # the second time from the cache
        rows = load_dataset("loaders/webdataset", data_dir=home.folder / "in", split="train", streaming=streaming)
        assert plain(rows) == plain(read_shards(home.out)["train"]) and "dnsmos" in rows.features


def test_other_sources_name_this_one(home):
    write_corpus(home.folder / "in")
    for source, path in (("manifest", "in/dev-000.tar"), ("shards", "in"), ("subtitles", "in")):
        with pytest.raises(DataError, match="speechshards convert webdataset"):
            convert(source, home.folder / path, home.out, workers=1, progress=False)


@pytest.mark.parametrize(("ending", "mode"), [("tzst", "w:zst"), ("tbz2", "w:bz2"), ("tar.xz", "w:xz")])
def test_numbered_tars_make_one_split_however_they_end(home, ending, mode):
    for number in range(2):
        write_tar(home.folder / f"in/dev-000{number}.{ending}", [(f"{number}.wav", WAV), (f"{number}.txt", b"a")], mode)
    home.convert("in")
    assert {name: len(rows) for name, rows in read_shards(home.out).items()} == {"dev": 2}
