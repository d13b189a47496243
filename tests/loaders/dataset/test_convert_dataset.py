import datetime
import io
import tarfile

import datasets
import numpy as np
import pyarrow as pa
import pytest
import soundfile
from datasets import Audio, Dataset, IterableDataset

from speechshards import converters
from speechshards.loaders import DamageError, DataError, UsageError, load_dataset
from speechshards.loaders.core.sources import source_type
from support.corpora import CORPORA, read_shards, tree
from support.rows import plain_splits

either_way = pytest.mark.parametrize("streaming", [False, True], ids=["prepared", "streaming"])
TONE = (np.sin(np.arange(1600) / 5) * 9000).astype(np.int16)
soundfile.write(_flac := io.BytesIO(), TONE, 16000, format="FLAC")
STORED = {"bytes": _flac.getvalue(), "path": None}


def convert(dataset, out, **options):
    return converters.convert(dataset, out, **{"workers": 1, "progress": False} | options)


def tones(count=2, **columns):
    return Dataset.from_dict({"audio": [STORED] * count} | columns).cast_column("audio", Audio())


def flacs(out):
    found = {}
    for shard in out.glob("*/audio_*.tar"):
        with tarfile.open(shard) as tar:
            found |= {each.name: tar.extractfile(each).read() for each in tar if each.name.endswith(".flac")}
    return found


@either_way
@pytest.mark.parametrize("name", list(CORPORA))
def test_a_loaded_corpus_gives_the_shards_of_convert(name, streaming, corpora, shards, tmp_path):
    about, rows = source_type(name).about, load_dataset(name, data_dir=corpora / name, streaming=streaming)
    assert convert(rows, tmp_path, license=about.license if streaming else None).index.about == about
    ours, theirs = ({k: v for k, v in tree(out).items() if k.endswith(".tar")} for out in (tmp_path, shards / name))
    assert ours == theirs


@either_way
def test_filter_and_map_then_convert_keep_the_stored_audio(streaming, corpora, shards, tmp_path):
    expected = plain_splits(read_shards(shards / "librispeech"))["dev_clean"]
    del expected[dropped := min(expected)]
    rows = load_dataset("librispeech", data_dir=corpora / "librispeech", split="dev_clean", streaming=streaming)
    rows = rows.filter(lambda row: row["id"] != dropped).map(lambda row: {"words": row["text"].split()})
    convert(rows, tmp_path, workers=2)
    expected = {key: row | {"words": row["text"].split()} for key, row in expected.items()}
    assert plain_splits(read_shards(tmp_path)) == {"dev_clean": expected}
    assert flacs(tmp_path).items() <= flacs(shards / "librispeech").items()


def test_overwriting_one_split_keeps_the_others(tmp_path):
    convert({"train": tones(), "dev": tones()}, tmp_path)
    splits = convert({"dev": tones(3)}, tmp_path, overwrite=True).index.splits
    assert {name: split.utterances for name, split in splits.items()} == {"train": 2, "dev": 3}
    with pytest.raises(UsageError, match="Choose from: dev"):
        convert({"dev": tones()}, tmp_path, split="test")


def test_audio_files_with_other_column_names(tmp_path):
    paths = [tmp_path / "a" / "one.wav", tmp_path / "b" / "one.wav"]
    for path in paths:
        path.parent.mkdir()
        soundfile.write(path, np.stack([TONE, TONE], 1), 8000)
    columns = {"speech": [*map(str, paths), None], "sentence": ["Yes.", "No.", "Gone."], "speaker_id": [7, 8, 9]}
    result = convert(Dataset.from_dict(columns).cast_column("speech", Audio()), tmp_path / "out", split="dev")
    rows = sorted(read_shards(tmp_path / "out")["dev"], key=lambda row: row["id"])
    assert [(row["id"], row["text"], row["speaker_id"], len(row["audio"])) for row in rows] == [
        ("one", "Yes.", "7", 3200),
        ("one-00000001", "No.", "8", 3200),
    ]
    assert result.account.summary() == ["Left out: 1 (audio not in this copy)"]
    assert not any(str(tmp_path).encode() in data for data in tree(tmp_path / "out").values())


def test_a_generator_whose_column_shows_its_type_late(tmp_path):
    def generate():
        for number in range(70):
            yield {"audio": {"array": TONE / 32768, "sampling_rate": 16000}, "score": 0.5 if number == 69 else None}

    convert(IterableDataset.from_generator(generate), tmp_path)
    rows = load_dataset(tmp_path, split="train")
    assert (rows[69]["id"], rows[69]["score"], rows[0]["score"]) == ("train-00000069", 0.5, None)
    np.testing.assert_array_equal(rows[0]["audio"]["array"] * 32768, TONE)


@either_way
def test_columns_of_many_types_are_kept(streaming, tmp_path):
    columns = {
        "label": [0, 1],
        "grid": [[[1, 2]], [[3, 4]]],
        "nested": [{"a": [1.5], "b": {"c": True}}, {"a": [], "b": {"c": False}}],
        "day": [datetime.date(2020, 1, 2), None],
        "nothing": [None, None],
    }
    rows = tones(**columns).cast_column("label", datasets.ClassLabel(names=["a", "b"]))
    rows = rows.cast_column("grid", datasets.Array2D((1, 2), "int32"))
    convert(rows.to_iterable_dataset() if streaming else rows, tmp_path)
    assert load_dataset(tmp_path, split="train").select_columns(list(columns)).to_dict() == columns
    stock = sorted(datasets.load_dataset(str(tmp_path), split="train")["json"], key=lambda row: row["id"])
    assert [{name: row[name] for name in columns} for row in stock] == [
        {name: "2020-01-02" if (name, number) == ("day", 0) else values[number] for name, values in columns.items()}
        for number in range(2)
    ]


def test_the_columns_rate_is_the_default_and_a_transform_applies(tmp_path):
    rows = tones().cast_column("audio", Audio(sampling_rate=8000))
    assert convert(rows, tmp_path / "declared").index.splits["train"].sampling_rates == [8000]
    assert convert(rows, tmp_path / "asked", sampling_rate=22050).index.splits["train"].sampling_rates == [22050]
    convert(tones().with_transform(lambda batch: batch | {"text": ["new"] * len(batch["audio"])}), tmp_path / "changed")
    assert {row["text"] for row in read_shards(tmp_path / "changed")["train"]} == {"new"}


def test_a_rerun_changes_nothing_and_other_rows_are_refused(tmp_path):
    convert(tones(), tmp_path)
    before = tree(tmp_path)
    convert(tones(), tmp_path)
    with pytest.raises(DataError, match="other input"):
        convert(tones(3), tmp_path)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Dataset.from_dict({"text": ["a"]}), DataError, "no audio column"),
        (lambda: tones().select([]), DataError, "no rows"),
        (lambda: tones(id=["a", "a"]), DamageError, "more than once"),
        (lambda: tones(id=["a", None]), DataError, "Row 1 of train has no id"),
        (lambda: tones(_frames=[1, 2]), DataError, "rename_column"),
        (lambda: tones(**{"../x": [STORED] * 2}).cast_column("../x", Audio()), DataError, "rename_column"),
        (lambda: tones(audio=[STORED, {"bytes": b"junk", "path": None}]), DamageError, "train-00000001"),
        (lambda: tones(audio=["absent.wav"]), DamageError, "absent.wav: the file is gone"),
        (lambda: {"a": tones(x=[1, 2]), "b": tones(x=["1", "2"])}, DataError, "changes its type"),
        (lambda: {"a/b": tones()}, UsageError, "letters, digits"),
        (lambda: [1, 2], UsageError, "expected a source's name"),
    ],
)
def test_bad_datasets_are_explained(make, error, message, tmp_path):
    with pytest.raises(error, match=message):
        convert(make(), tmp_path)


def test_types_that_parquet_changes_do_not_keep_a_split_out(tmp_path):
    rows = tones(when=pa.array([0, 1], pa.timestamp("s")))
    convert(rows, tmp_path, split="train")
    assert list(convert(rows, tmp_path, split="dev").index.splits) == ["dev", "train"]
    with pytest.raises(DataError, match=r"when \(timestamp\[ms\]\) there.*when \(int64\) here"):
        convert(tones(when=[0, 1]), tmp_path, split="test")


def test_string_views_are_strings(tmp_path):
    view = pa.string_view()
    rows = tones(note=pa.array(["b", "a"], view), notes=pa.array([[{"a": "x"}], []], pa.list_(pa.struct({"a": view}))))
    convert(rows, tmp_path)
    stored = sorted((row["note"], row["notes"]) for row in read_shards(tmp_path)["train"])
    assert stored == [("a", []), ("b", [{"a": "x"}])]


def test_text_inside_a_column(tmp_path):
    convert(tones(json=[{"text": "one", "speaker": "ann"}, {"text": "two", "speaker": "bo"}]), tmp_path / "found")
    rows = read_shards(tmp_path / "found")["train"]
    assert sorted((row["text"], row["speaker_id"]) for row in rows) == [("one", "ann"), ("two", "bo")]
    captioned = tones(1, json=[{"text": ["a", "b"], "original_data": {"transcript": "said"}}])
    with pytest.raises(DataError, match=r"json\.text and json\.original_data\.transcript.*text_column="):
        convert(captioned, tmp_path / "chosen")
    with pytest.raises(DamageError, match="must be one string"):
        convert(captioned, tmp_path / "chosen", text_column="json.text")
    convert(captioned, tmp_path / "chosen", text_column="json.original_data.transcript")
    assert read_shards(tmp_path / "chosen")["train"][0]["text"] == "said"
    assert "text_column=" in convert(tones(said=["a", "b"]), tmp_path / "none").account.summary()[0]
