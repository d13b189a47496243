import shutil

import datasets
import pytest
from datasets.distributed import split_dataset_by_node

from speechshards.converters import convert, push
from speechshards.loaders import DamageError, DataError, load_dataset, register
from speechshards.loaders.core.storage import open_folder
from support.corpora import CORPORA, make_shards, read_shards, tree
from support.proxy import FileServer
from support.rows import plain, plain_splits

either_way = pytest.mark.parametrize("streaming", [False, True], ids=["prepared", "streaming"])


@either_way
@pytest.mark.parametrize("name", list(CORPORA))
def test_shards_load_as_their_corpus_does(name, streaming, corpora, shards):
    corpus, loaded = load_dataset(name, data_dir=corpora / name), load_dataset(shards / name, streaming=streaming)
    assert plain_splits(loaded) == plain_splits(corpus)
    for split, rows in loaded.items():
        assert list(rows.features.items()) == list(corpus[split].features.items())
        assert rows.info.license == corpus[split].info.license


@either_way
def test_audio_stays_as_stored_unless_a_rate_is_given(streaming, tmp_path):
    make_shards(tmp_path, [0.2] * 12, sampling_rate=8000, audio="wav", shard_size="20KB")
    rows = load_dataset(tmp_path, split="train", streaming=streaming)
    assert plain(rows) == plain(read_shards(tmp_path)["train"])
    assert next(iter(rows.cast_column("audio", datasets.Audio(decode=False))))["audio"]["path"].endswith(".wav")
    rows = load_dataset(tmp_path, split="train", streaming=streaming, sampling_rate=16000, limit=2)
    assert sorted((row["id"], len(row["audio"]["array"])) for row in rows) == [("u00000", 3200), ("u00001", 3200)]


def test_ranks_get_even_shares_of_a_stream(tmp_path):
    make_shards(tmp_path, [0.01] * 160)
    stream = load_dataset(tmp_path, split="train", streaming=True)
    shares = [[row["id"] for row in split_dataset_by_node(stream, rank, 4)] for rank in range(4)]
    assert [len(share) for share in shares] == [40] * 4
    assert len(set().union(*shares)) == 160


def test_a_corpus_and_its_shards_in_a_bucket(corpora, shards, bucket):
    folder = open_folder(f"{bucket}/corpus")
    for name, data in tree(corpora / "ksponspeech").items():
        folder.write(name, data)
    expected = plain_splits(read_shards(shards / "ksponspeech"))
    stream = load_dataset("ksponspeech", data_dir=f"{bucket}/corpus", streaming=True)
    convert(stream, f"{bucket}/out", workers=1, progress=False)
    assert plain_splits(load_dataset(f"{bucket}/out", num_proc=2)) == expected


def test_overwritten_shards_give_fresh_rows(tmp_path):
    for count in (2, 3):
        make_shards(tmp_path, [0.2] * count, overwrite=True)
        assert len(load_dataset(tmp_path, split="train")) == count


@either_way
def test_damage_is_refused_and_a_repair_is_noticed(streaming, tmp_path):
    make_shards(tmp_path, [0.2] * 3)
    intact = (shard := tmp_path / "train" / "audio_0.tar").read_bytes()
    shard.write_bytes(intact[:600] + b"damage" + intact[606:])
    with pytest.raises(DamageError, match=r"audio_0\.tar.*checksum"):
        list(load_dataset(tmp_path, split="train", streaming=streaming))
    assert len(list(load_dataset(tmp_path, split="train", streaming=streaming, skip_damaged=True))) == 2
    shard.write_bytes(intact)
    assert len(list(load_dataset(tmp_path, split="train", streaming=streaming, skip_damaged=True))) == 3


def test_unfinished_folders_and_unknown_splits_are_explained(shards, tmp_path):
    with pytest.raises(DataError, match="Choose from: train, dev, test"):
        load_dataset(shards / "swb", split="valid")
    copy = shutil.copytree(shards / "swb", tmp_path / "copy")
    (copy / "index.json").unlink()
    (tmp_path / "running" / ".speechshards-work").mkdir(parents=True)
    for folder in (copy, tmp_path / "running"):
        with pytest.raises(DataError, match="unfinished"):
            load_dataset(folder)


@either_way
def test_shards_behind_a_url(streaming, shards):
    with FileServer(shards) as server:
        loaded = load_dataset(f"{server.url}/voicebank", streaming=streaming)
        assert plain_splits(loaded) == plain_splits(read_shards(shards / "voicebank"))


@either_way
def test_a_pushed_repository(streaming, shards, hub, monkeypatch):
    expected = plain_splits(read_shards(shards / "swb"))
    push(shards / "swb", "tester/swb", split="dev", progress=False)
    first = hub.repos["tester/swb"].commits[-1].sha
    assert plain_splits(load_dataset("tester/swb", streaming=streaming)) == {"dev": expected["dev"]}
    push(shards / "swb", "tester/swb", progress=False)
    monkeypatch.delenv("HF_TOKEN")
    assert plain_splits(load_dataset("tester/swb", streaming=streaming, token=hub.read_token)) == expected
    assert list(load_dataset("tester/swb", streaming=streaming, token=hub.read_token, revision=first)) == ["dev"]


@pytest.mark.slow
@either_way
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("librispeech", {}),
        ("swb", {"alignments": True}),
        ("swb", {}),
        ("ksponspeech", {}),
        ("voicebank", {"audio": "wav"}),
    ],
)
def test_stock_datasets_gets_splits_and_types_from_the_card(name, options, streaming, corpora, tmp_path):
    convert(name, corpora / name, tmp_path, to=["webdataset", "nemo"], workers=1, progress=False, **options)
    register()
    loaded, suffix = datasets.load_dataset(str(tmp_path), streaming=streaming), options.get("audio", "flac")
    columns = {"audio": suffix} | ({"clean_audio": f"clean.{suffix}"} if name == "voicebank" else {})
    rows = {
        split: [row["json"] | {column: row[field] for column, field in columns.items()} for row in its_rows]
        for split, its_rows in loaded.items()
    }
    assert plain_splits(rows) == plain_splits(read_shards(tmp_path))
    assert all(row["txt"] == row["json"]["text"] for its_rows in loaded.values() for row in its_rows)
