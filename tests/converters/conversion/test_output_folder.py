import errno
import fcntl
import os
import shutil
from functools import partial

import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from speechshards.loaders import DamageError, DataError, StorageError, UsageError
from support.corpora import miniature, open_source, read_shards, run_cli, tree

convert = partial(convert_loudly, workers=1, progress=False)


@pytest.fixture
def out(shards, tmp_path):
    return shutil.copytree(shards / "swb", tmp_path / "out")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_folder_with_other_files_is_refused_even_with_overwrite(corpora, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(DataError, match=r"holds other files, such as thesis\.tex"):
        convert("swb", corpora / "swb", tmp_path, overwrite=True)
    with pytest.raises(DataError, match="is a file"):
        convert("swb", corpora / "swb", tmp_path / "thesis.tex")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("target", ["in", "in/shards", "link/shards"])
def test_the_input_is_never_the_output(corpora, tmp_path, target):
    shutil.copytree(corpora / "swb", tmp_path / "in")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(DataError, match="is the input"):
        convert("swb", tmp_path / "in", tmp_path / target, overwrite=True)
    assert tree(tmp_path / "in") == tree(corpora / "swb")


@pytest.mark.parametrize("change", [{"seed": 1}, {"tags": True}, {"sampling_rate": 8000}, {"audio": "wav"}])
def test_other_settings_are_refused_and_named(corpora, shards, out, change):
    with pytest.raises(DataError, match=f"other settings .{next(iter(change))}: "):
        convert("swb", corpora / "swb", out, **change)
    with pytest.raises(DataError, match="train, test would stay"):
        convert("swb", corpora / "swb", out, split="dev", overwrite=True, **change)
    assert tree(out) == tree(shards / "swb")


def test_overwrite_removes_only_what_we_wrote(corpora, shards, tmp_path):
    convert("swb", corpora / "swb", tmp_path, shard_size="100kB", splits="charniak-johnson")
    (tmp_path / "train/notes.txt").write_text("mine")
    convert("swb", corpora / "swb", tmp_path, overwrite=True)
    assert tree(tmp_path) == tree(shards / "swb") | {"train/notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["librispeech", "swb", "ksponspeech", "voicebank"])
def test_splits_added_one_by_one_equal_a_single_run(name, corpora, shards, tmp_path):
    for split in read_shards(shards / name):
        convert(name, corpora / name, tmp_path, split=split)
    assert tree(tmp_path) == tree(shards / name)


def test_changed_input_is_noticed_and_overwrite_replaces_one_split(tmp_path):
    data, out = tmp_path / "in", tmp_path / "out"
    miniature("librispeech").write(data)
    convert("librispeech", data, out)
    before, train = tree(out), stamps(out / "train_clean_100")
    miniature("librispeech", seed=1).write(data)
    with pytest.raises(DataError, match="made from other input"):
        convert("librispeech", data, out)
    assert tree(out) == before
    convert("librispeech", data, out, split="dev-clean", overwrite=True)
    assert stamps(out / "train_clean_100") == train
    assert tree(out)["dev_clean/audio_0.tar"] != before["dev_clean/audio_0.tar"]
    verify(out, workers=1)


def test_a_failed_overwrite_keeps_the_old_data(corpora, shards, out, tmp_path):
    archive = shutil.copytree(corpora / "swb", tmp_path / "in") / "swb1_LDC97S62.tgz"
    archive.write_bytes(archive.read_bytes()[:200_000])
    with pytest.raises(DamageError, match="cut off"):
        convert("swb", tmp_path / "in", out, overwrite=True, seed=5)
    assert tree(shards / "swb").items() <= tree(out).items()
    convert("swb", corpora / "swb", out)
    assert tree(out) == tree(shards / "swb")


def test_a_rerun_changes_nothing_but_mends_what_is_missing(corpora, shards, tmp_path):
    first = convert("swb", corpora / "swb", tmp_path)
    before = stamps(tmp_path)
    second = convert("swb", corpora / "swb", tmp_path)
    assert (first.was_up_to_date, second.was_up_to_date, stamps(tmp_path)) == (False, True, before)
    assert second.account.summary() == first.account.summary() == ["Left out: 12 (no words)"]
    for name in ("dev/audio_0.tar", "dev/index.parquet", "skipped.jsonl"):
        (tmp_path / name).unlink()
        convert("swb", corpora / "swb", tmp_path)
        assert tree(tmp_path) == tree(shards / "swb")


def test_a_rerun_mends_a_shard_that_verify_rejects(corpora, shards, tmp_path):
    convert("swb", corpora / "swb", tmp_path)
    with (tmp_path / "dev/audio_0.tar").open("r+b") as shard:
        shard.write(b"X")
    convert("swb", corpora / "swb", tmp_path)
    assert tree(tmp_path) == tree(shards / "swb")


def test_an_edited_card_is_never_lost(corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path, split="dev")
    (tmp_path / "README.md").write_text("Our notes.")
    summary = convert("swb", corpora / "swb", tmp_path, split="test").account.summary()
    (copy,) = tmp_path.glob("README-*")
    assert copy.read_text() == "Our notes." and copy.name in summary[-1]


def test_a_failed_run_leaves_no_folder_behind(tmp_path):
    with pytest.raises(DataError, match=r"No utterances found in .*nowhere.*dev-clean\.tar\.gz"):
        convert("librispeech", tmp_path / "nowhere", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_folder_with_somebody_elses_index_is_refused(corpora, tmp_path):
    (tmp_path / "index.json").write_text("[1, 2]")
    with pytest.raises(DataError, match="choose a new or empty folder"):
        convert("swb", corpora / "swb", tmp_path, overwrite=True)
    assert tree(tmp_path) == {"index.json": b"[1, 2]"}


def test_the_input_does_not_lie_in_the_output(tmp_path):
    with pytest.raises(DataError, match="holds input"):
        convert("swb", tmp_path / "raw", tmp_path)


@pytest.mark.parametrize(
    ("module", "call", "number"), [(os, "makedirs", errno.ENOENT), (fcntl, "flock", errno.ENOSYS)], ids=["gone", "lock"]
)
def test_a_folder_that_cannot_be_made_or_locked_is_an_error(module, call, number, corpora, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number), str(tmp_path))

    monkeypatch.setattr(module, call, fail)
    with pytest.raises(StorageError, match=tmp_path.name):
        convert("swb", corpora / "swb", tmp_path)


def test_a_split_on_another_disk_can_be_overwritten(corpora, shards, out, monkeypatch):
    def across_disks(source, target, rename=os.rename):
        if os.path.dirname(target) == str(out / "train"):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(source, target)

    monkeypatch.setattr(os, "replace", across_disks)
    monkeypatch.setattr(os, "rename", across_disks)
    convert("swb", corpora / "swb", out, overwrite=True)
    assert tree(out) == tree(shards / "swb")


def test_lines_lost_from_the_omissions_are_not_passed_over(corpora, shards, out):
    (out / "skipped.jsonl").write_text((out / "skipped.jsonl").read_text().splitlines(keepends=True)[0])
    with pytest.raises(DamageError, match=r"skipped\.jsonl: is damaged"):
        convert("swb", corpora / "swb", out, split="dev", overwrite=True)
    convert("swb", corpora / "swb", out)
    shutil.rmtree(next(out.glob("edited-*")))
    assert tree(out) == tree(shards / "swb")


@pytest.mark.parametrize(
    "given",
    [{"split": "dev"}, {"sampling_rate": 8000}, {"limit": 3}, {"nonsense": 1}, {"options": {"tags": True}}],
    ids=str,
)
def test_what_a_source_object_cannot_take_is_refused(given, corpora, tmp_path):
    with pytest.raises(UsageError, match=f"cannot apply {next(iter(given.get('options', given)))} to a source object"):
        convert(open_source("swb", corpora / "swb"), tmp_path, **given)
    assert not list(tmp_path.iterdir())


def test_no_other_argument_is_ignored(corpora, tmp_path):
    with pytest.raises(UsageError, match="has no data_dir"):
        convert(open_source("swb", corpora / "swb"), corpora / "voicebank", tmp_path)
    with pytest.raises(UsageError, match="limit is given both"):
        convert("swb", corpora / "swb", tmp_path, limit=1, options={"limit": 2})
    result = run_cli("convert", "swb", corpora / "swb", tmp_path, "--sample-rate=8000", "--set=sampling_rate=4000")
    assert result.returncode == 2 and "Give it once" in result.stderr
