"""Plain tables, as people save them."""

import gzip
import json
import unicodedata

import fsspec
import numpy as np
import pytest
import soundfile

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError, UsageError
from support.corpora import read_shards, run_cli, tree

CLEAN = 'id,path,text,room\n007,a.wav,NA,01\nb,b.wav,"Né, ""x""; 1,5",\n'
EXPECTED = {"007": ("NA", "01"), "b": ('Né, "x"; 1,5', "")}
RECORDS = [
    {"id": key, "path": f"{name}.wav", "text": text, "room": room}
    for name, (key, (text, room)) in zip("ab", EXPECTED.items(), strict=True)
]
SAVED = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": 'sep=;\nID;Path;TEXT;room;\n007;a.wav;NA;01;\n;;;;\nb;b.wav;"Né, ""x""; 1,5";;',
    "title.csv": "Audio\nMade by me, in May\n\n" + CLEAN + "\n  \n",
    "spaced.csv": 'id, File Name, text, room\n007, a.wav, NA, 01\nb, .\\b.wav, "Né, ""x""; 1,5", \n',
    "joined.csv": CLEAN.replace("\nb,", "\nid,path,text,room\nb,"),
    "indexed.csv": ',id,path,text,room\n0,007,a.wav,NA,01\n1,b,b.wav,"Né, ""x""; 1,5",\n',
    "spreadsheet.tsv": 'id\tpath\ttext\troom\n007\ta.wav\tNA\t01\nb\tb.wav\t"Né, ""x""; 1,5"\t\n',
    "unquoted.txt": 'id\tpath\ttext\troom\n007\ta.wav\tNA\t01\nb\tb.wav\tNé, "x"; 1,5\t\n',
    "bars.txt": 'id|path|text|room\n007|a.wav|NA|01\nb|b.wav|Né, "x"; 1,5|\n',
    "quoted-bars.txt": 'id|path|text|room\n007|a.wav|NA|01\nb|b.wav|"Né, ""x""; 1,5"|\n',
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(home, name):
    rows = home.convert(name, SAVED[name])
    assert {key: (row["text"], row["room"]) for key, row in rows.items()} == EXPECTED
    assert np.array_equal(rows["007"]["audio"], home.a) and np.array_equal(rows["b"]["audio"], home.b)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "line 3 is not UTF-8.*encoding="),
        (CLEAN.encode("utf-16"), "not UTF-8.*encoding="),
        ("path,text\na.wav,x".encode("utf-16-le"), "not UTF-8.*encoding="),
        ("\npath,text\na.wav,x".encode("utf-16-le"), "not UTF-8.*encoding="),
        ("", "is empty"),
        ("path,text\n", "no rows"),
        ("a.wav,hello\nb.wav,there\n", "no header|audio_column="),
        ("clip,text\na.wav,x\n", "clip, text.*audio_column="),
        ("path,said\na.wav,x\n", "text_column="),
        ("path,wav,text\na.wav,b.wav,x\n", "'path' and 'wav'.*audio_column="),
        ("path,text,sentence\na.wav,x,y\n", "'text' and 'sentence'.*text_column="),
        ("path,text,text\na.wav,x,y\n", "two columns named 'text'"),
        ("path\ttext\troom\na.wav\t12\n", "line 2: it has 2 cells, and not 3"),
        ('a|Hi.|Hi.\nb|"Why?" he asked.|Why\n', "columns=path,text"),
        pytest.param(f"path,text\na.wav,{'x' * 150_000}\n", "limit of 131,072 characters", id="long cell"),
        ("path,text\n$noisy/a.wav,x\n{clean}/b.wav,y\n", "clean and noisy.*only one folder"),
        ("/data/shard_0.tar\n/data/shard_1.tar\n", "convert webdataset"),
        ("path,text\na.wav,x, y\n", "line 2: it has 3 cells"),
        ('path,text\na.wav,"x\nb.wav,y\n', "quotes from line 2"),
        ('path,text\na.wav,"x\nb.wav,y"\n', "quote on line 2 runs on"),
        ("path,text\na.wav,x\nc.wav,y\n", "line 3: there is no audio file c.wav"),
        ("path,text\na.wav,x\n,y\n", "line 3: its path names no audio"),
        (f"path,text\n{'long ' * 80},y\n", "line 2: there is no audio file"),
        ("path,text\nssh://host/a.wav,y\n", "is not a path, or a URL"),
        ("path,text\na.wav,x\na.wav,y\n", "the id a is listed more than once"),
        ("id,path,text\n1,a.wav,x\n1,b.wav,y\n", "the id 1 is listed more than once"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_cause(home, content, cause):
    with pytest.raises(DataError, match=cause) as caught:
        home.convert("train.csv", content)
    assert "train.csv" in str(caught.value)
    assert not (home.out / "index.json").exists()


def test_skipped_rows_are_recorded(home):
    lines = '{"path": "b.wav"}\n{"path": "a.wav", "text": "x"}\n{"path": "b.wa\n[1]\n{"path": "c.wav", "text": "y"}\n'
    assert list(home.convert("train.jsonl", lines, skip_damaged=True)) == ["a"]
    skipped = [json.loads(line) for line in (home.out / "skipped.jsonl").read_text().splitlines()]
    assert [(each["split"], each["reason"]) for each in skipped] == [("train", "damaged")] * 4


def test_options_name_the_encoding_and_the_columns(home):
    content = "who,clip,said,text,duration\n007,a.wav,안녕,other,9\n".encode("cp949")
    options = {"audio_column": "clip", "text_column": "said", "speaker_column": "who"}
    row = home.convert("train.csv", content, encoding="cp949", **options)["a"]
    assert (row["text"], row["speaker_id"], row["original_text"], row["duration"]) == ("안녕", "007", "other", 1)
    assert home.convert("bare.csv", "path\na.wav\n", "bare", text_column="none")["a"]["text"] is None
    with pytest.raises(UsageError, match="expected an encoding"):
        home.convert("train.csv", encoding="korean-ish")


def test_common_voice_keeps_its_quotes_and_finds_its_mp3_clips(home):
    sentences = ['"Yes, sir."', '"Open', 'and shut"']
    tone = np.sin(np.arange(48000) * 2 * np.pi * 440 / 48000) / 2
    (home.folder / "clips").mkdir()
    for number in range(3):
        soundfile.write(home.folder / f"clips/cv_{number}.mp3", tone, 48000)
    lines = [f"c1\tcv_{number}.mp3\t{sentence}\t2\t\n" for number, sentence in enumerate(sentences)]
    for count in (1, 3):
        header = "client_id\tpath\tsentence\tup_votes\tage\n"
        rows = home.convert("validated.tsv", header + "".join(lines[:count]), f"out{count}")
        assert [rows[key]["text"] for key in sorted(rows)] == sentences[:count]
    row = rows["cv_0"]
    assert (row["speaker_id"], row["up_votes"], row["rate"]) == ("c1", "2", 16000)
    assert np.abs(np.fft.rfft(row["audio"], 16000)).argmax() == 440


def test_times_that_are_named(home):
    content = "path;text;start;end\na.wav;x;0,25;0,5\nb.wav;y;;\n"
    assert [len(row["audio"]) for row in home.convert("train.csv", content, "whole", start_column="none").values()] == [
        16000,
        16000,
    ]
    rows = home.convert("train.csv", start_column="start", end_column="end")
    assert np.array_equal(rows["a-00000250-00000500"]["audio"], home.a[4000:8000])
    assert np.array_equal(rows["b"]["audio"], home.b)
    long = home.audio("long.wav", 3)
    content = "path;text;start\nlong.wav;x;1,250\n"
    assert np.array_equal(
        home.convert("late.csv", content, "late", start_column="start")["long-00001250-end"]["audio"], long[20000:]
    )


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("0.5;1,234", "1,234 could have"),
        (";1", "its from is ''"),
        ("0,5;1.234", "1.234 could have"),
        ("1;0,5", "not after"),
        ("-1;1", "0 or more"),
        ("nan;1", "0 or more"),
        ("0;9", "audio ends at"),
    ],
)
def test_doubtful_times_are_refused(home, times, cause):
    with pytest.raises(DataError, match=cause):
        home.convert("train.csv", f"path;text;from;to\na.wav;x;{times}\n", start_column="from", end_column="to")


def test_channels_are_mixed_unless_one_is_picked(home):
    both = home.audio("two.wav", channels=2)
    mixed = home.convert("train.csv", "path,text\ntwo.wav,x\n")["two"]["audio"]
    assert np.abs(mixed - both.mean(axis=1)).max() <= 0.5
    assert np.array_equal(home.convert("train.csv", out="right", channel="1")["two"]["audio"], both[:, 1])


def test_ids_are_kept_and_get_safe_keys(home):
    ids = ["a.b", "a/b", "a_b", "x" * 300, "../up"]
    rows = home.convert("train.csv", "id,path,text\n" + "".join(f"{each},a.wav,x\n" for each in ids))
    keys = {row["key"] for row in rows.values()}
    assert sorted(rows) == sorted(ids) and len(keys) == len(ids)
    assert not any("." in key or "/" in key or len(key) > 64 for key in keys)


def test_equal_file_names_get_their_folders_as_ids(home):
    for name in ("wavs/ann/1.wav", "wavs/bo/1.wav"):
        home.audio(name)
    content = f"path,text\n{home.folder}/wavs/ann/1.wav,x\nwavs/bo/1.wav,y\n"
    assert sorted(home.convert("train.csv", content)) == ["ann/1", "bo/1"]


def test_a_decomposed_file_name_is_found(home):
    samples = home.audio(unicodedata.normalize("NFD", "한글.wav"))
    assert np.array_equal(home.convert("train.csv", "id,path,text\n1,한글.wav,x\n")["1"]["audio"], samples)


def test_json_columns_keep_their_values(home):
    records = [
        {"path": "a.wav", "text": " x\u2028y ", "snr": 5, "tags": ["a"], "odd": 1, "_shard": 4, "hollow": {}},
        {"path": "b.wav", "text": "", "snr": 2.5, "tags": [], "odd": "two", "late": True, "lost": float("nan")},
    ]
    rows = home.convert("train.jsonl", "\n".join(json.dumps(each, ensure_ascii=False) for each in records))
    names = ("text", "snr", "tags", "odd", "original_shard", "hollow", "late", "lost")
    assert [rows["a"][name] for name in names] == [" x\u2028y ", 5, ["a"], "1", 4, "{}", None, None]
    assert [rows["b"][name] for name in names] == ["", 2.5, [], "two", None, None, True, None]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("swb-train.csv", "train"),
        ("librivox-dev-clean.csv", "dev_clean"),
        ("my talks (2).csv", "my_talks_2"),
        ("all.csv", "all_data"),
        ("metadata.csv", "train"),
    ],
)
def test_the_split_is_the_stem_made_legal(home, name, split):
    home.convert(f"talks/{name}", "path,text\n../a.wav,x\n")
    assert list(home.result.index.splits) == [split]


def test_a_second_file_adds_its_split(home):
    home.convert("train.csv", "path,text,room,mic\na.wav,x,1,2\n", license="mit")
    content = "mic;clip;text;room\n3;b.wav;é;4\n".encode("cp1252")
    home.convert("other.csv", content, license="mit", encoding="cp1252", audio_column="clip", options={"split": "dev"})
    assert {split: rows[0]["text"] for split, rows in read_shards(home.out).items()} == {"train": "x", "dev": "é"}
    with pytest.raises(DataError, match="credit:"):  # one card speaks for all splits
        home.convert("test.csv", "path,text,room,mic\na.wav,x,1,2\n", license="mit", credit="Ann")
    assert not any(str(home.folder).encode() in content for content in tree(home.out).values())


@pytest.mark.parametrize("change", ["audio", "text", "option"])
def test_a_rerun_notices_what_changed(home, change):
    home.convert("train.csv", "path,text,other\na.wav,x,y\n")
    home.convert("train.csv")
    assert home.result.was_up_to_date
    if change == "audio":
        soundfile.write(home.folder / "a.wav", home.b, 16000)
    if change == "text":
        home.write("train.csv", "path,text,other\na.wav,z,y\n")
    with pytest.raises(DataError, match="other input"):
        home.convert("train.csv", **{"id_column": "other"} if change == "option" else {})


def test_the_command_line_imports_and_explains(home):
    manifest = home.write("talks.csv", CLEAN)
    assert run_cli("convert", "manifest", manifest, home.out, "--set", "split=dev").returncode == 0
    assert list(read_shards(home.out)) == ["dev"]
    with pytest.raises(DataError, match=r"Name one manifest, such as .*talks\.csv"):
        home.convert(".", out="other")
    with pytest.raises(DataError, match="Use `convert shards`"):
        home.convert("out", out="other")
    with pytest.raises(DataError, match="it holds talks"):
        home.convert("talks.csv", out="other", split="train")


def test_a_manifest_in_a_bucket(home, bucket):
    fs, root = fsspec.url_to_fs(bucket)
    for name in ("a.wav", "b.wav"):
        fs.put_file(home.folder / name, f"{root}/audio/{name}")
    fs.pipe_file(f"{root}/lists/train.csv", f"path,text\n../audio/a.wav,x\n{bucket}/audio/b.wav,y\n".encode())
    options = {"workers": 1, "progress": False}
    convert("manifest", f"{bucket}/lists/train.csv", home.out, **options)
    rows = {row["id"]: row["audio"] for row in read_shards(home.out)["train"]}
    np.testing.assert_equal(rows, {"a": home.a, "b": home.b})
    fs.pipe_file(f"{root}/lists/dev.csv", b"path,text\nc.wav,x\n")
    with pytest.raises(DamageError, match="no audio file"):
        convert("manifest", f"{bucket}/lists/dev.csv", home.out, **options)
