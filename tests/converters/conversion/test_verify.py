import json
import os
import re
import shutil
import tarfile
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from xxhash import xxh3_64_hexdigest

from speechshards.converters import convert, verify
from speechshards.loaders import DamageError, DataError
from support.corpora import make_shards, run_cli, tree


class _Timeless:
    """A file whose times never change, as under bit rot."""

    def __init__(self, child):
        self.child = child

    def __getattr__(self, name):
        return getattr(self.child, name)

    def stat(self):
        return SimpleNamespace(st_size=self.child.stat().st_size, st_mtime_ns=0, st_ctime_ns=0)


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


def test_a_shard_of_many_tasks_has_its_first_faults_listed_in_order(tmp_path):
    make_shards(tmp_path, [0.01] * 4200, audio="wav")
    with tarfile.open(shard := tmp_path / "train/audio_0.tar") as tar:
        hit = tar.getmembers()[::3][3::350]
    for each in hit:
        flip(shard, each.offset_data + 100)
    with pytest.raises(DamageError) as error:
        verify(tmp_path, workers=1)
    assert re.findall(r"utterance (\w+)", str(error.value)) == [each.name.partition(".")[0] for each in hit[:10]]
    assert "and 2 more utterances" in str(error.value)


def test_decoding_checks_each_length(out):
    index = json.loads((out / "index.json").read_text())
    rows = pq.read_table(table := out / "dev/index.parquet")
    pq.write_table(rows.drop_columns("_frames").append_column("_frames", pc.add(rows["_frames"], 1)), table)
    index["splits"]["dev"]["table"] |= {"size": table.stat().st_size, "checksum": xxh3_64_hexdigest(table.read_bytes())}
    del index["checksum"]
    index["checksum"] = xxh3_64_hexdigest(json.dumps(index, sort_keys=True).encode())
    (out / "index.json").write_text(json.dumps(index))
    verify(out, workers=1)
    with pytest.raises(DamageError) as error:
        verify(out, decode=True, workers=1)
    assert str(error.value).count("samples, and should have") == len(rows)


def test_an_edited_card_is_no_damage(out):
    (out / "README.md").write_text((out / "README.md").read_text() + "Our notes.\n")
    assert list(verify(out, workers=1).splits) == ["train", "dev", "test"]


def test_a_missing_edited_or_newer_index_says_so(out):
    index = json.loads((out / "index.json").read_text())
    for content, message in (index | {"source": "x"}, "is damaged"), (index | {"format_version": 99}, "Upgrade"):
        (out / "index.json").write_text(json.dumps(content))
        with pytest.raises(DataError, match=message):
            verify(out)
    (out / "index.json").unlink()
    with pytest.raises(DataError, match="unfinished"):
        verify(out)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["dev/audio_0.tar", "dev/index.parquet", "nemo/audio/dev/*.flac", "nemo/dev.json"])
@pytest.mark.parametrize("verified", ["here", "on another machine"])
def test_the_remedy_mends_bit_rot(victim, verified, corpora, tmp_path, monkeypatch):
    @contextmanager
    def timeless(path, scandir=os.scandir):
        with scandir(path) as children:
            yield map(_Timeless, children) if str(path).startswith(str(out)) and "work" not in str(path) else children

    monkeypatch.setattr(os, "scandir", timeless)
    again = partial(convert, "swb", corpora / "swb", out := tmp_path / "out", to=["webdataset", "nemo"], workers=1)
    again()
    expected = tree(out)
    flip(min(out.glob(victim)), 600)
    assert again().was_up_to_date or victim.endswith(".json")
    if victim.endswith(".json"):  # that was noticed, and mended
        flip(out / victim, 600)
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
