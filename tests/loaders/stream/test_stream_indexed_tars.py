"""Other people's tars, streamed where they lie."""

import tarfile

import numpy as np
import pandas
import pytest

from speechshards.converters import index
from speechshards.loaders import DamageError, ShardStream
from speechshards.loaders.corpus import encode
from speechshards.loaders.stream.plan import shape, walk
from support.corpora import upload
from support.foreign import assert_rows, encoded, write_corpus, write_tar
from support.media import sound
from support.proxy import FileServer

QUIET = {"workers": 1, "progress": False}


def rows_of(batches):
    rows = [
        {name: values[number] for name, values in batch.items()}
        for batch in batches
        for number in range(len(batch["id"]))
    ]
    return [row | {"audio": row["audio"][: row["lengths"]] * 32768} for row in rows]


@pytest.mark.parametrize("place", ["disk", "bucket", "web"])
def test_each_utterance_comes_once_on_two_ranks(tmp_path, place, request):
    truth = write_corpus(tmp_path / "tars")
    with FileServer(tmp_path / "tars") as server:
        root = upload(tmp_path / "tars", request.getfixturevalue("bucket")) if place == "bucket" else tmp_path / "tars"
        index(f"{server.url if place == 'web' else root}/train-{{000..002}}.tar", tmp_path / "out", **QUIET)
        streams = [ShardStream(tmp_path / "out", batch_size=4, rank=rank, world_size=2) for rank in range(2)]
        assert_rows([row for stream in streams for row in rows_of(stream)], truth["train"])


def test_batches_have_the_columns_of_the_table(tmp_path):
    first = {"text": ["one"], "id": 7, "odd": 1, "_id": "x", "tags": ["a"], "spk_id": 3}
    for name, fields in (("a", first), ("b", {"text": " two ", "odd": "two", "snr": float("nan")})):
        members = [("s/1.json", fields), ("s/1.mp3", encoded(sound(0.5, 24000, 2), "mp3", 24000))]
        write_tar(tmp_path / f"tars/{name}.tar", members)
    columns = index(tmp_path / "tars", tmp_path / "out", **QUIET).index.columns
    table = pandas.read_parquet(tmp_path / "out/train/index.parquet", dtype_backend="pyarrow")[columns].to_dict(
        "records"
    )
    rows = sorted(rows_of(ShardStream(tmp_path / "out", batch_size=2, sampling_rate=16000)), key=lambda row: row["id"])
    assert [{name: row[name] for name in columns} for row in rows] == table
    assert [(row["id"], row["text"], row["odd"], row["lengths"]) for row in rows] == [
        ("a/s/1", "one", "1", 8000),
        ("b/s/1", "two", "two", 8000),
    ]


def test_a_changed_tar_stops_the_stream(tmp_path):
    write_corpus(tmp_path / "tars")
    index(tmp_path / "tars", tmp_path / "out", **QUIET)
    tar = tmp_path / "tars/dev-000.tar"
    tar.write_bytes(tar.read_bytes().replace(b"Say S0_W2", b"Say S0_W9"))
    with pytest.raises(DamageError, match=r"dev-000\.tar: utterance S0_W2 .*has changed since it was indexed"):
        list(ShardStream(tmp_path / "out", split="dev", batch_size=2))


def test_ranks_keep_in_step_on_tars_that_are_sorted_by_length(tmp_path, monkeypatch):
    monkeypatch.setattr(shape, "SMALL_POOL", 0)
    monkeypatch.setattr(shape, "WINDOW_BYTES", shape.WINDOW_BYTES // 32)  # as many rows as in MP3 files of 10 s
    monkeypatch.setattr(walk, "BLOCK_BYTES", walk.BLOCK_BYTES // 32)
    frames = np.sort(np.random.default_rng(0).gamma(3, 330, 8000).clip(100).astype(int))
    write_tar(
        tmp_path / "a.tar",
        ((f"{n}.wav", encode(np.ones(count, np.int16), 1000, "wav")) for n, count in enumerate(frames)),
        format=tarfile.USTAR_FORMAT,
    )
    index(tmp_path / "a.tar", tmp_path / "out", text_column="none", **QUIET)
    streams = (ShardStream(tmp_path / "out", batch_size=16, rank=rank, world_size=8, threads=1) for rank in range(8))
    costs = np.array([[batch["audio"].size for batch in stream] for stream in streams])
    assert costs.mean() / costs.max(axis=0).mean() > 0.89  # 0.85 with blocks of the usual size
