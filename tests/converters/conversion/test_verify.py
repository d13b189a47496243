import json
import shutil
import tarfile
from functools import partial

import pyarrow as pa
import pytest

from speechshards.converters import convert, verification, verify
from speechshards.converters.verification import check_shard
from speechshards.loaders import DamageError, DataError
from speechshards.loaders.core.format.index import FRAMES, Index
from speechshards.loaders.core.storage.folder import Entry, open_folder
from speechshards.loaders.core.tables.paged import PagedTable
from support.corpora import run_cli, tree


@pytest.fixture
def out(shards, tmp_path):
    return shutil.copytree(shards / "swb", tmp_path / "swb")


def member(out, number):
    with tarfile.open(out / "train/audio_0.tar") as tar:
        return tar.getmembers()[number]


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("number", "part", "shift"),
    [(9, "offset", 136), (9, "offset_data", 500), (10, "offset_data", 0), (10, "offset_data", 511), (11, "offset", 2)],
    ids=["header", "audio", "transcript", "padding", "name"],
)
def test_one_flipped_bit_names_the_shard_and_the_utterance(out, number, part, shift):
    hit = member(out, number)
    flip(out / "train/audio_0.tar", getattr(hit, part) + shift)
    with pytest.raises(DamageError, match=rf"train/audio_0.tar: utterance {hit.name.partition('.')[0]} ") as error:
        verify(out, workers=1)
    assert len(str(error.value).splitlines()) == 2


def test_a_shard_cut_at_a_sample_boundary_is_caught(out):
    shard, first_lost = out / "train/audio_0.tar", member(out, 12)
    shard.write_bytes(shard.read_bytes()[: first_lost.offset])
    result = run_cli("verify", out)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert f"{shard}: utterance {first_lost.name.partition('.')[0]} is cut off" in result.stderr


def test_every_fault_is_listed_in_one_run(out):
    (out / "dev/audio_0.tar").unlink()
    flip(out / "test/index.parquet", 100)
    flip(out / "train/audio_0.tar", -1)
    flip(out / "skipped.jsonl", 10)
    with pytest.raises(DamageError) as error:
        verify(out, workers=1)
    for name in ("dev/audio_0.tar: is missing", "test/index.parquet", "train/audio_0.tar: the end", "skipped.jsonl"):
        assert name in str(error.value)


def test_decoding_checks_each_length(out):
    folder = open_folder(out)
    index = verify(out, decode=True, workers=1)
    shard, rows = index.splits["dev"].shards[0], index.read_table(folder, "dev")
    longer = pa.array([frames + 1 for frames in rows[FRAMES].to_pylist()])
    rows = rows.drop_columns(FRAMES).append_column(FRAMES, longer)
    assert check_shard(folder, shard, PagedTable([rows]), 0, len(rows)) == []
    assert len(check_shard(folder, shard, PagedTable([rows]), 0, len(rows), decode=True)) == shard.utterances


def test_a_shard_checked_in_parts_gives_the_same_faults(out, monkeypatch):
    def faults():
        with pytest.raises(DamageError) as error:
            verify(out, decode=True, workers=1)
        return str(error.value).splitlines()

    shard = out / "train/audio_0.tar"
    flip(shard, member(out, 0).offset_data)
    shard.write_bytes(shard.read_bytes()[: member(out, 6).offset])
    (out / "dev/audio_0.tar").unlink()
    monkeypatch.setattr(verification, "_FAULTS_SHOWN", 3)
    whole = faults()
    monkeypatch.setattr(verification, "_PART_SIZE", 1)
    assert faults() == whole and len(whole) == 6


def test_an_edited_card_is_no_damage(out):
    (out / "README.md").write_text((out / "README.md").read_text() + "Our notes.\n")
    assert verify(out, workers=1) == Index.read(open_folder(out))


def test_a_missing_edited_or_newer_index_says_so(out):
    index = json.loads((out / "index.json").read_text())
    for content, message in (index | {"source": "x"}, "is damaged"), (index | {"format_version": 99}, "Upgrade"):
        (out / "index.json").write_text(json.dumps(content))
        with pytest.raises(DataError, match=message):
            verify(out)
    (out / "index.json").unlink()
    with pytest.raises(DataError, match="unfinished"):
        verify(out)


@pytest.mark.parametrize("victim", ["dev/audio_0.tar", "dev/index.parquet", "nemo/audio/dev/*.flac", "nemo/dev.json"])
@pytest.mark.parametrize("verified", ["here", "on another machine"])
def test_the_remedy_mends_bit_rot(victim, verified, corpora, tmp_path, monkeypatch):
    def entry(name, status):
        return Entry(name, status.st_size, "rot changes no time")

    monkeypatch.setattr("speechshards.loaders.core.storage.local._entry", entry)
    again = partial(convert, "swb", corpora / "swb", out := tmp_path / "out", to=["webdataset", "nemo"], workers=1)
    again()
    expected = tree(out)
    flip(min(out.glob(victim)), 600)
    with (
        monkeypatch.context() as patch,
        pytest.raises(DamageError, match="repeat the `convert` command with --overwrite"),
    ):
        if verified != "here":
            patch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
        verify(out, workers=1)
    assert not again(overwrite=verified != "here").was_up_to_date
    assert expected.items() <= tree(out).items()


@pytest.mark.parametrize("to", ["webdataset", "nemo"])
def test_splits_that_were_converted_apart_can_be_mended(to, corpora, tmp_path):
    again = partial(convert, "swb", corpora / "swb", tmp_path, to=to, workers=1, overwrite=True)
    for split in "dev", "test":
        again(split=split)
    expected = tree(tmp_path)
    for table in tmp_path.glob("*/index.parquet"):
        flip(table, 100)
    if to == "nemo":
        with pytest.raises(DamageError, match="add the split test to this command"):
            again(split="dev")
    for split in [["dev", "test"]] if to == "nemo" else ["dev", "test"]:
        again(split=split)
    assert tree(tmp_path) == expected
