"""Parquet files that hold their audio, as on the Hub."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError
from support.corpora import read_shards, tree, upload


def cell(home, name):
    return {"bytes": (home.folder / name).read_bytes(), "path": name}


def write(home, name, rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), home.write(name, b""), **options)


@pytest.fixture
def repository(home):
    """The samples of each utterance, by split and id."""
    truth = {"train": {}, "dev_clean": {}}
    for name, split in (
        ("train-00000-of-00002", "train"),
        ("train-00001-of-00002", "train"),
        ("dev.clean/0", "dev_clean"),
    ):
        keys = [f"{split}{len(truth[split]) + number}" for number in range(5)]
        truth[split] |= {key: home.audio(f"{key}.flac", 0.1 + len(key) / 50) for key in keys}
        rows = [{"file": f"/old/{key}.flac", "audio": cell(home, f"{key}.flac"), "sentence": key} for key in keys]
        write(home, f"repo/data/{name}.parquet", rows, row_group_size=2)
    return truth


def assert_holds(out, truth):
    splits = read_shards(out)
    np.testing.assert_equal({name: {row["id"]: row["audio"] for row in rows} for name, rows in splits.items()}, truth)
    assert all(row["text"] == row["id"] for rows in splits.values() for row in rows)


def test_a_folder_gives_its_splits(home, repository):
    home.convert("repo")
    assert_holds(home.out, repository)
    home.convert("repo")
    assert home.result.was_up_to_date


def test_in_a_bucket_and_by_several_workers(home, repository, bucket):
    convert("manifest", upload(home.folder / "repo", bucket), home.out, workers=2, progress=False)
    assert_holds(home.out, repository)


def test_on_the_hub(home, repository, hub):
    hub.write("tester/theirs", tree(home.folder / "repo"))
    convert("manifest", "hf://datasets/tester/theirs/data", home.out, workers=1, progress=False)
    assert_holds(home.out, repository)


@pytest.mark.parametrize("has_statistics", [True, False])
def test_rows_without_bytes_or_names(home, has_statistics):
    audio = [cell(home, "a.wav") | {"path": None}, {"bytes": None, "path": "b.wav"}]
    write(home, "train.parquet", [{"audio": each, "text": "x"} for each in audio], write_statistics=has_statistics)
    rows = home.convert("train.parquet")
    np.testing.assert_equal({key: row["audio"] for key, row in rows.items()}, {"train-00000001": home.a, "b": home.b})


def test_pairs_and_binary_columns(home):
    write(
        home, "train.parquet", [{"id": 7, "one": cell(home, "a.wav"), "two": cell(home, "b.wav")["bytes"], "text": ""}]
    )
    row = home.convert("train.parquet", audio_column="one", clean_audio_column="two")["7"]
    np.testing.assert_equal([row["audio"], row["clean_audio"]], [home.a, home.b])


def test_bad_files_are_explained(home):
    write(home, "set/train.parquet", [{"audio": {"bytes": b"junk", "path": "a.wav"}, "text": "x"}])
    with pytest.raises(DamageError, match=r"train\.parquet/audio/00000001\.wav"):
        home.convert("set")
    write(home, "set/other/train.parquet", [{"audio": cell(home, "a.wav"), "text": "x"}])
    with pytest.raises(DataError, match="two of its folders give the split train"):
        home.convert("set")
    with pytest.raises(DataError, match="cut off"):
        home.convert("train.parquet", (home.folder / "set/train.parquet").read_bytes()[:-9])
