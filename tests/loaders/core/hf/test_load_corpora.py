import hashlib
import logging
import os
import shutil
import tarfile
import zipfile
from collections import Counter

import datasets
import pyarrow.parquet as pq
import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError, UsageError, load_dataset
from speechshards.loaders.core.archives import LooseFile
from speechshards.loaders.librispeech.source import LibriSpeech
from speechshards.loaders.swb.source import Switchboard
from speechshards.loaders.swb.swb import SwitchboardBuilder
from support.corpora import CORPORA, read_shards
from support.proxy import FileServer
from support.rows import plain, plain_splits

either_way = pytest.mark.parametrize("streaming", [False, True], ids=["prepared", "streaming"])


def unpack(corpus, folder):
    for archive in corpus.iterdir():
        shutil.unpack_archive(archive, folder)
    return folder


@pytest.fixture
def bytes_read(monkeypatch):
    counts, read = Counter(), LooseFile.fetch

    def counted(file, start, size):
        data = read(file, start, size)
        if not file.name.endswith(".members"):  # our own listing of a tar
            counts[file.name] += len(data)
        return data

    monkeypatch.setattr(LooseFile, "fetch", counted)
    return counts


@either_way
@pytest.mark.parametrize("name", list(CORPORA))
def test_rows_equal_those_of_the_shards(name, streaming, corpora, shards):
    loaded = load_dataset(f"loaders/{name}", data_dir=corpora / name, streaming=streaming)
    assert plain_splits(loaded) == plain_splits(read_shards(shards / name))
    for split in loaded.values():
        assert split.features["audio"] == datasets.Audio(sampling_rate=16000)
        assert split.features["duration"] == datasets.Value("float64")
        assert split.info.license and split.info.citation and split.info.description
        stored = split.cast_column("audio", datasets.Audio(decode=False))
        suffix, magic = ("wav", b"RIFF") if streaming and name != "librispeech" else ("flac", b"fLaC")
        assert all(
            (row["audio"]["path"], row["audio"]["bytes"][:4]) == (f"{row['id']}.{suffix}", magic) for row in stored
        )


@either_way
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("swb", {"splits": "none", "tags": True, "alignments": True, "sampling_rate": "native"}),
        ("librispeech", {"case": "upper", "limit": 2}),
        ("ksponspeech", {"transcription": "phonetic", "min_duration": 1.0, "sampling_rate": 8000}),
    ],
)
def test_options_are_those_of_convert(name, options, streaming, corpora, tmp_path):
    convert(name, corpora / name, tmp_path, workers=1, progress=False, **options)
    load_dataset(name, data_dir=corpora / name, streaming=streaming)  # whose cache must not be used
    loaded = load_dataset(name, data_dir=corpora / name, streaming=streaming, **options)
    assert plain_splits(loaded) == plain_splits(read_shards(tmp_path))


def test_split_expressions(corpora, tmp_path):
    def load(split):
        return load_dataset("librispeech", None, corpora / "librispeech", None, split, tmp_path)

    train, dev = (list(load(split)["id"]) for split in ("train-clean-100", datasets.Split("dev_clean")))
    assert train == sorted(train)
    assert list(load("train.clean.100[:2] + dev-clean[-1:]")["id"]) == train[:2] + dev[-1:]
    assert list(load("train_clean_100[:50%]")["id"]) == train[: round(len(train) / 2)]
    assert list(load(datasets.ReadInstruction("dev_clean", to=1, unit="abs"))["id"]) == dev[:1]
    assert [len(each) for each in load(["dev-clean", "train-clean-100"])] == [len(dev), len(train)]
    assert set(load("all")["id"]) >= {*train, *dev}


@either_way
def test_one_split_reads_no_other(streaming, corpora, tmp_path, bytes_read):
    list(
        load_dataset(
            "librispeech", data_dir=corpora / "librispeech", split="dev_clean", streaming=streaming, cache_dir=tmp_path
        )
    )
    assert set(bytes_read) == {"dev-clean.tar.gz"}


def test_switchboard_is_read_once_for_all_splits(corpora, tmp_path, bytes_read):
    (folder := tmp_path / "in").mkdir()
    convert("swb", corpora / "swb", tmp_path / "out", workers=1, progress=False)
    by_convert = bytes_read.copy()
    bytes_read.clear()
    whole = load_dataset("swb", data_dir=corpora / "swb", cache_dir=folder)
    assert list(whole) == ["train", "dev", "test"]
    assert bytes_read == by_convert
    bytes_read.clear()
    assert (
        load_dataset("swb", data_dir=corpora / "swb", cache_dir=folder, split="dev").cache_files
        == whole["dev"].cache_files
    )
    assert not bytes_read
    assert not list(folder.rglob("scratch"))


def test_many_files_by_many_processes(corpora, shards, tmp_path):
    builder = SwitchboardBuilder(data_dir=corpora / "swb", cache_dir=tmp_path)
    builder.download_and_prepare(num_proc=2, max_shard_size="50KB")
    loaded = builder.as_dataset()
    assert len(loaded["train"].cache_files) > 1
    assert plain_splits(loaded) == plain_splits(read_shards(shards / "swb"))
    assert list(builder.as_dataset("train[1:-1]")["id"]) == list(loaded["train"]["id"])[1:-1]
    builder.download_and_prepare(tmp_path / "parquet", file_format="parquet")
    assert pq.read_table(tmp_path / "parquet" / "swb-dev.parquet")["id"].to_pylist() == list(loaded["dev"]["id"])


@either_way
def test_changed_and_added_files_give_fresh_rows(streaming, corpora, tmp_path):
    folder = tmp_path / "corpus"
    shutil.unpack_archive(corpora / "librispeech" / "dev-clean.tar.gz", folder)

    def load(**options):
        return load_dataset("librispeech", data_dir=folder, streaming=streaming, **options)

    assert list(load()) == ["dev_clean"]
    transcript = min(folder.rglob("*.trans.txt"))
    before, (utterance_id, text) = transcript.stat(), transcript.read_text().splitlines()[0].split(" ", 1)
    transcript.write_text(transcript.read_text().replace(text, "X" * len(text), 1))
    os.utime(transcript, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert plain(load(split="dev_clean"))[utterance_id]["text"] == "x" * len(text)
    shutil.copy(corpora / "librispeech" / "train-clean-100.tar.gz", folder)
    assert list(load()) == ["train_clean_100", "dev_clean"]


def test_new_text_rules_give_fresh_rows_and_fresh_maps(corpora, monkeypatch):
    def texts():
        loaded = load_dataset("swb", data_dir=corpora / "swb", split="dev")
        return set(loaded.map(lambda row: {"loud": row["text"].upper()})["loud"])

    assert "NEW" not in texts()
    monkeypatch.setattr("speechshards.loaders.swb.text.normalize", lambda *arguments: "new")
    monkeypatch.setattr(Switchboard, "rules_version", Switchboard.rules_version + 1)
    assert texts() == {"NEW"}


@either_way
def test_damage_is_refused_as_by_convert_or_else_logged(streaming, corpora, tmp_path, caplog):
    folder = unpack(corpora / "librispeech", tmp_path / "corpus")
    victim = min(folder.glob("**/dev-clean/**/*.flac"))
    victim.write_bytes(victim.read_bytes()[:500])
    with pytest.raises(DamageError) as by_convert:
        convert("librispeech", folder, tmp_path / "out", workers=1, progress=False)

    def load(**options):
        workers = {} if streaming else {"num_proc": 2}
        return plain(
            load_dataset("librispeech", data_dir=folder, split="dev_clean", streaming=streaming, **workers, **options)
        )

    with caplog.at_level(logging.WARNING):
        assert victim.stem not in load(skip_damaged=True)
    assert "Left out: 1 (damaged)" in caplog.text
    with pytest.raises(DamageError) as by_loading:
        load()
    assert str(by_loading.value) == str(by_convert.value)


@either_way
@pytest.mark.parametrize("name", list(CORPORA))
def test_missing_or_wrong_data_dir(name, streaming, tmp_path):
    (tmp_path / "notes.txt").write_text("not a corpus")
    for data_dir, error in ((None, UsageError), (tmp_path / "absent", DataError), (tmp_path, DataError)):
        with pytest.raises(error, match="it should hold") as caught:
            load_dataset(name, data_dir=data_dir, streaming=streaming)
        assert "\n" not in str(caught.value)
        assert caught.value.__cause__ is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "valid"}, "Choose from: train, dev, test"),
        ({"name": "clean"}, "Choose from: train, dev, test"),
        ({"tag": True}, "no option 'tag'"),
        ({"data_files": "a.sph"}, "data_dir, not data_files"),
        ({"features": datasets.Features(age=datasets.Value("int8"))}, "no column 'age'"),
        ({"num_proc": 0}, "1 or more"),
    ],
)
def test_wrong_requests(arguments, message, corpora, tmp_path):
    with pytest.raises(UsageError, match=message):
        load_dataset("swb", data_dir=corpora / "swb", cache_dir=tmp_path, **arguments)


@either_way
def test_features_choose_and_cast_columns(streaming, corpora):
    features = datasets.Features(id=datasets.Value("string"), audio=datasets.Audio(sampling_rate=8000))
    row = next(iter(load_dataset("swb", data_dir=corpora / "swb", split="dev", features=features, streaming=streaming)))
    assert (list(row), row["audio"]["sampling_rate"]) == (["id", "audio"], 8000)


@either_way
def test_download_is_asked_for_the_wanted_split_only(streaming, corpora, tmp_path, monkeypatch):
    def mirrored(download):
        data = (corpora / "librispeech" / download.name).read_bytes()
        checksum = f"md5:{hashlib.md5(data).hexdigest()}"
        return download._replace(urls=[f"{server.url}/{download.name}"], size=len(data), checksum=checksum)

    downloads, folder = LibriSpeech.downloads, tmp_path / "new"
    monkeypatch.setattr(LibriSpeech, "downloads", lambda corpus: list(map(mirrored, downloads(corpus))))
    with FileServer(corpora / "librispeech") as server:
        assert plain(
            load_dataset("librispeech", data_dir=folder, split="dev-clean", download=True, streaming=streaming)
        )
    assert [path.name for path in folder.iterdir()] == ["dev-clean.tar.gz"]


def test_streaming_reads_little_before_the_first_row(corpora, tmp_path, bytes_read):
    folder = unpack(corpora / "librispeech", tmp_path)
    stream = load_dataset("librispeech", data_dir=folder, split="train_clean_100", streaming=True)
    first = next(iter(stream))
    assert [name for name in bytes_read if name.endswith(".flac")] == [f"{first['id']}.flac"]
    assert stream.num_shards == len(list(stream))


@pytest.mark.parametrize("packing", ["zips in a zip", "folders in a tar"])
def test_streaming_pairs_from_other_packings(packing, corpora, shards, tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    if packing == "zips in a zip":
        with zipfile.ZipFile(folder / "DS_10283_2791.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
            for archive in (corpora / "voicebank").iterdir():
                bundle.write(archive, archive.name)
    else:
        with tarfile.open(folder / "all.tar.gz", "w:gz") as tar:
            tar.add(unpack(corpora / "voicebank", tmp_path / "loose"), "all")
    streams = load_dataset("voicebank", data_dir=folder, streaming=True)
    assert plain_splits(streams) == plain_splits(read_shards(shards / "voicebank"))


def test_other_paths_go_to_datasets(tmp_path, monkeypatch):
    (tmp_path / "swb").mkdir()
    (tmp_path / "swb" / "train.csv").write_text("a\n1\n")
    monkeypatch.chdir(tmp_path)
    assert load_dataset("csv", data_files="swb/train.csv", split="train").to_list() == [{"a": 1}]
    assert load_dataset("swb", split="train").to_list() == [{"a": 1}]


def test_common_slips_get_their_remedy(corpora):
    with pytest.raises(UsageError, match="Pass data_dir="):
        load_dataset("swb", str(corpora / "swb"))
    with pytest.raises(UsageError, match=r"Choose from: .*loaders/swb"):
        load_dataset("loaders/switchboard", data_dir=corpora / "swb")
