"""Every key that chooses audio or text is honoured or refused."""

import json

import numpy as np
import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError


@pytest.fixture
def long(home):
    return home.audio("long.flac", 6)


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("start,end", "0,1.5", "4,5"),
        ("offset,duration", "0,1.5", "4,1"),
        ("Start Time,End (s)", "0:00:00.000,00:01.5", "00:00:04,00:05"),
        ("begin_ms,duration_ms", "0,1500", "4000,1000"),
        ("start_sample,end_sample", "0,24000", "64000,80000"),
    ],
)
def test_columns_that_look_like_times_cut(home, long, header, first, second):
    rows = home.convert("train.csv", f"id,path,text,{header}\nu,long.flac,x,{first}\nv,long.flac,y,{second}\n")
    np.testing.assert_equal([rows[key]["audio"] for key in "uv"], [long[:24000], long[64000:80000]])


@pytest.mark.parametrize("audio", ["flac", "keep"])
def test_times_that_say_where_a_clip_came_from_do_not_cut_it_again(home, audio):
    rows = home.convert("train.csv", "path,text,start,end\na.wav,x,0.3,1.27\nb.wav,y,70,71\n", audio=audio)
    np.testing.assert_equal([rows[key]["audio"] for key in "ab"], [home.a, home.b])
    assert rows["b"]["start"] == "70"


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start", "2"),
        ("start,end", "0,1500"),
        ("start,end", "May,June"),
        ("onset,offset", "1,2"),
        ("start_frame,end_frame", "1,2"),
    ],
)
def test_doubtful_times_name_the_option_that_settles_them(home, long, header, times):
    with pytest.raises(DataError, match="start_column=none"):
        home.convert("train.csv", f"path,text,{header}\nlong.flac,x,{times}\n")
    assert np.array_equal(home.convert("train.csv", start_column="none")["long"]["audio"], long)


def test_a_channel_beside_times_is_taken(home):
    both = home.audio("call.wav", 2, channels=2)
    rows = home.convert("train.csv", "id,path,text,start,end,channel\nu,call.wav,x,1,2,B\nv,a.wav,y,0,0.5,B\n")
    np.testing.assert_equal([rows[key]["audio"] for key in "uv"], [both[16000:, 1], home.a[:8000]])


@pytest.mark.parametrize(
    ("record", "start"),
    [
        ({"audio_filepath": "long.flac", "duration": 1.5}, 0),
        ({"audio_filepath": "long.flac", "duration": 1.5, "offset": float("nan")}, 0),
        ({"audio_filename": "long.flac", "duration": 1.5, "offset": 2}, 2),
        ({"audio_file": "long.flac", "duration": 1.5, "offset": 2}, 2),
        ({"audio_filepath": "long.flac", "duration": 1.5, "start": 2, "end": 3.5}, 2),
        ({"key": "u", "wav": "long.flac", "start": 2, "end": 3.5}, 2),
        ({"wav": {"file": "long.flac", "start": 32000, "stop": 56000}}, 2),
        ({"wav": {"files": ["long.flac"], "start": 32000, "stop": 56000}}, 2),
    ],
)
def test_the_toolkits_segments(home, long, record, start):
    (row,) = home.convert("train.json", lines(record | {"text": "x"})).values()
    assert np.array_equal(row["audio"], long[start * 16000 :][:24000])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"audio_filepath": ["a.wav", "b.wav"]}, "several files"),
        ({"wav": {"files": ["a.wav", "b.wav"]}, "text": "x"}, "several files"),
        ({"audio": {"path": "a.wav", "offset": 0.5}, "text": "x"}, "the key 'offset'"),
        ({"wav": "a.wav", "clean_wav": {"file": "b.wav", "start": 800}, "text": "x"}, "different starts"),
        ({"audio_filepath": "a.wav", "channel_selector": [0, 1]}, "channel_selector"),
        ({"audio_filepath": "a.wav", "answer": "x"}, "text_column=answer"),
        ({"audio_filepath": "a.wav", "text_filepath": "train.json"}, r"only \.txt and \.lab"),
        ({"audio_filepath": "a.wav", "text_filepath": "gone.txt"}, "no text file gone.txt"),
        ({"audio_filepath": "a.wav", "duration": 9}, "the audio ends at 1.00 s"),
        ({"audio_filepath": "a.wav", "text": ["x", "y"]}, "must be one string"),
    ],
)
def test_what_cannot_be_honoured_is_refused(home, record, cause):
    with pytest.raises(DamageError, match=cause):
        home.convert("train.json", lines(record))


def test_nemo_text_files_and_channels(home):
    both = home.audio("two.wav", channels=2)
    home.write("two.txt", "Hello\r\nthere.\n")
    record = {"audio_filepath": "two.wav", "text_filepath": "two.txt", "normalized_text": "no", "channel_selector": 1}
    row = home.convert("train.json", lines(record))["two"]
    assert row["text"] == "Hello there." and np.array_equal(row["audio"], both[:, 1])
    home.write("two.txt", "Corrected.")
    with pytest.raises(DataError, match="other input"):
        home.convert("train.json")


def test_nemo_rounded_durations_leave_files_usable_in_place(home):
    home.write("train.json", lines({"audio_filepath": "a.wav", "offset": 0, "duration": 0.99, "text": "x"}))
    result = convert("manifest", home.folder / "train.json", home.out, to="nemo", in_place=True, workers=1)
    assert result.index.splits["train"].seconds == 1


@pytest.mark.parametrize("variable", ["{data_folder}", "$data_folder", "${ROOT}"])
def test_any_variable_stands_for_the_audio_root(home, variable):
    samples = home.audio("sounds/c.wav")
    rows = home.convert(
        "train.csv", f"ID,duration,wav,wrd\nu,1,{variable}/c.wav,x\n", audio_root=home.folder / "sounds"
    )
    assert np.array_equal(rows["u"]["audio"], samples)


def test_speechbrains_oldest_files(home):
    content = (
        "ID, duration, wav, wav_format, wav_opts, wrd, wrd_format, wrd_opts\nu, 0.5, a.wav, wav, {}, x, string, \n"
    )
    assert np.array_equal(
        home.convert("train.csv", content.format("start:100 stop:900"))["u"]["audio"], home.a[100:900]
    )
    with pytest.raises(DamageError, match="only start and stop"):
        home.convert("train.csv", content.format("frames:800"), "other")


def test_bars_without_a_header(home):
    samples = home.audio("wavs/c.wav")
    rows = home.convert("metadata.csv", 'c|"No. 4"|"Number four"\n', columns="path,raw_text,text")
    assert (rows["c"]["raw_text"], rows["c"]["text"]) == ('"No. 4"', '"Number four"')
    assert np.array_equal(rows["c"]["audio"], samples)


def test_audio_in_arks(home):
    flac = home.audio("c.flac")
    wav, packed = ((home.folder / name).read_bytes() for name in ("a.wav", "c.flac"))
    home.write("data/all.ark", b"u " + wav + b"v AUDIO\2" + len(packed).to_bytes(2, "little") + packed + b"w \0BFM ")
    scp = f"u all.ark:2\nv all.ark:{len(wav) + 4}\n"
    home.write("data/wav.scp", scp)
    rows = home.convert("data")
    np.testing.assert_equal([rows[key]["audio"] for key in "uv"], [home.a, flac])
    for place, cause in ((f"{len(wav) + len(packed) + 14}", "Features"), ("2[0:99]", "has the range")):
        home.write("data/wav.scp", f"{scp}w all.ark:{place}\n")
        with pytest.raises(DamageError, match=cause):
            home.convert("data", out="other")


def test_kaldi_sides_of_a_call(home):
    both = home.audio("call.wav", channels=2)
    home.write("data/wav.scp", "c-A ../call.wav\nc-B ../call.wav\nd-B ../b.wav\n")
    home.write("data/reco2file_and_channel", "c-A c A\nc-B c B\nd-B d B\n")
    rows = home.convert("data")
    np.testing.assert_equal([rows[key]["audio"] for key in ("c-A", "c-B", "d-B")], [*both.T, home.b])


def test_lhotse_custom_recordings(home):
    lhotse = pytest.importorskip("lhotse")
    both = home.audio("two.wav", channels=2)
    with lhotse.audio_backend("LibsndfileBackend"):
        a, two = (lhotse.Recording.from_file(home.folder / name) for name in ("a.wav", "two.wav"))
    cut = a.to_cut().truncate(offset=0.5, preserve_id=True)
    cut.custom = {"target": two, "target_channel_selector": [1], "prompt": a, "prompt_unaligned": True}
    lhotse.CutSet.from_cuts([cut]).to_file(home.folder / "cuts.jsonl")
    (row,) = home.convert("cuts.jsonl").values()
    assert np.array_equal(row["target_audio"], both[8000:, 1]) and "prompt_audio" not in row
