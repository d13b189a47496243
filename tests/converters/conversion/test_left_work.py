"""What one run leaves behind must never mislead the next."""

import errno
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.loaders import DamageError, DataError, StorageError
from speechshards.loaders.corpus import Clip, KeptFile, Source, Utterance, encode, open_folder
from support.corpora import tree
from support.renames import interrupted_at

convert = partial(convert_loudly, workers=1, progress=False)
JOURNAL = ".speechshards-work/scratch/journal.json"


def stop_before_commit(*arguments, **options):
    with interrupted_at("journal.json"):
        convert(*arguments, **options)


@pytest.fixture
def unpacked(corpora, tmp_path):
    for archive in (corpora / "librispeech").rglob("dev-clean.tar.gz"):
        shutil.unpack_archive(archive, tmp_path / "in", filter="data")
    return tmp_path / "in"


def test_a_file_that_a_worker_cannot_see_is_not_taken_for_damaged(unpacked, tmp_path):
    file = next(unpacked.rglob("*.flac"))

    class Blind(ThreadPoolExecutor):
        def submit(self, *call):
            file.parent.rename(tmp_path / "away")
            (future := super().submit(*call)).exception()
            (tmp_path / "away").rename(file.parent)
            return future

    with Blind(1) as executor, pytest.raises(StorageError, match="every worker"):
        convert("librispeech", unpacked, tmp_path / "out", executor=executor, skip_damaged=True)
    assert convert("librispeech", unpacked, tmp_path / "out").account.omissions == []


@pytest.mark.parametrize("to", ["webdataset", "nemo"])
def test_a_file_with_the_same_samples_and_other_bytes_is_noticed(to, unpacked, tmp_path):
    stop_before_commit("librispeech", unpacked, tmp_path / "out", to=to)
    file = next(unpacked.rglob("*.flac"))
    file.write_bytes(file.read_bytes().replace(b"reference", b"REFERENCE", 1))
    convert("librispeech", unpacked, tmp_path / "out", to=to)
    assert any(file.read_bytes() in data for data in tree(tmp_path / "out").values())


@pytest.mark.parametrize(
    "losses",
    [
        {"*.tar": "zeros"},
        {"*.checksums": "empty"},
        {"*.audio": "empty", "*.tar": "gone"},
        {"*.audio": "gone", "*.tar": "gone"},
    ],
    ids=str,
)
def test_work_lost_in_a_power_failure_is_done_again(losses, corpora, shards, tmp_path):
    stop_before_commit("swb", corpora / "swb", tmp_path)
    for pattern, loss in losses.items():
        for file in list(tmp_path.rglob(pattern)):
            file.unlink() if loss == "gone" else file.write_bytes(bytes(file.stat().st_size * (loss == "zeros")))
    convert("swb", corpora / "swb", tmp_path)
    assert tree(tmp_path) == tree(shards / "swb")


@pytest.mark.parametrize("to", ["nemo", "kaldi", ["webdataset", "kaldi"]], ids=str)
def test_loose_audio_lost_in_a_power_failure_is_written_again(to, corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path / "out", to=to)
    expected = tree(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    stop_before_commit("swb", corpora / "swb", tmp_path / "out", to=to)
    emptied, zeroed = (next(tmp_path.rglob(f"audio/{split}/sw*")) for split in ("train", "dev"))
    emptied.write_bytes(b"")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    convert("swb", corpora / "swb", tmp_path / "out", to=to)
    assert tree(tmp_path / "out") == expected


def test_encoding_starts_early_and_a_late_refusal_leaves_no_task_to_write_afterwards(tmp_path):
    class Endless(Source):
        name = "endless"

        def utterances(self, workspace):
            data = encode(np.ones(80, np.int16), 16000, "wav")
            for number in range(100_000):
                if started.is_set():
                    raise DataError("a late refusal")
                yield Utterance(str(number), "train", Clip(KeptFile(f"{number}.wav", len(data), data)), "", "", None)

    class Slow(ThreadPoolExecutor):
        def submit(self, call, *arguments):
            future = super().submit(lambda: (started.set(), time.sleep(0.3), call(*arguments)))
            started.wait()
            return future

    started = threading.Event()
    with Slow(1) as executor, pytest.raises(DataError, match="late refusal"):
        convert(Endless(None), tmp_path / "out", executor=executor)
    assert not (tmp_path / "out").exists()


def test_a_move_to_another_disk_that_was_cut_short_is_finished(corpora, tmp_path, monkeypatch):
    def across_disks(source, target, replace=os.replace):
        if os.path.isdir(source):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        replace(source, target)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    convert("swb", corpora / "swb", out := tmp_path / "out", to="nemo")
    expected = tree(out)
    shutil.rmtree(out)
    monkeypatch.setattr(os, "replace", across_disks)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copystat", interrupt)  # after the first file
        convert("swb", corpora / "swb", out, to="nemo")
    convert("swb", corpora / "swb", out, to="nemo", split="test")
    assert tree(out) == expected


def test_half_written_files_do_not_pile_up(corpora, tmp_path):
    stop_before_commit("swb", corpora / "swb", tmp_path)
    shard = next(tmp_path.rglob("*.tar"))
    shard.rename(f"{shard}.01234567.draft")
    stop_before_commit("swb", corpora / "swb", tmp_path)
    stop_before_commit("swb", corpora / "swb", tmp_path, to=["webdataset", "nemo"])
    assert not list(tmp_path.rglob("*.draft"))
    assert len(list(tmp_path.rglob("staged-*"))) == 1


def test_a_run_that_lost_its_lock_leaves_the_work_to_its_successor(corpora, bucket):
    class Evicting(ThreadPoolExecutor):
        def submit(self, *call):
            (open_folder(bucket) / ".speechshards-work/locks").destroy()
            return super().submit(*call)

    with Evicting(1) as executor, pytest.raises(DataError, match="another conversion"):
        convert("swb", corpora / "swb", bucket, executor=executor)
    names = [entry.name for entry in open_folder(bucket).walk()]
    assert all(name.startswith(".speechshards-work/") for name in names) and any(".tar" in name for name in names)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_damaged_table_beside_loose_audio_is_mended(overwrite, corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path, to="nemo")
    (tmp_path / "nemo/audio/dev/mine.flac").write_text("mine")
    expected = tree(tmp_path)
    (tmp_path / "dev/index.parquet").write_bytes(b"PAR1")
    (tmp_path / "test/index.parquet").unlink()
    convert("swb", corpora / "swb", tmp_path, to="nemo", overwrite=overwrite)
    assert tree(tmp_path) == expected


@pytest.mark.slow
@pytest.mark.parametrize("content", [b"", bytes(300), b'{"staged": ', b"null", b"{}"], ids=repr)
@pytest.mark.parametrize("moves", ["none", "some", "all"])
def test_a_journal_lost_in_a_power_failure_is_recovered_from(content, moves, corpora, tmp_path):
    run = partial(convert, "swb", corpora / "swb", tmp_path, to=["webdataset", "nemo"])
    run()
    expected = tree(tmp_path)
    shutil.rmtree(tmp_path)
    run(split="train")
    with interrupted_at(f"{tmp_path}/dev/audio_0.tar" if moves == "some" else "journal.json"):
        run(split=["dev", "test"])
    if moves == "all":
        run(split=["dev", "test"])
    assert (tmp_path / "index.json").exists() == (moves != "some")
    (tmp_path / JOURNAL).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / JOURNAL).write_bytes(content)
    run(split=["dev", "test"])
    assert tree(tmp_path) == expected


def test_a_lost_journal_in_a_new_folder_is_passed_over(corpora, shards, tmp_path):
    (tmp_path / JOURNAL).parent.mkdir(parents=True)
    (tmp_path / JOURNAL).touch()
    convert("swb", corpora / "swb", tmp_path)
    assert tree(tmp_path) == tree(shards / "swb")


def test_a_spoilt_receipt_costs_only_time(corpora, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    convert("swb", corpora / "swb", tmp_path / "out")
    (receipt,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    receipt.write_bytes(b"\xff")
    assert not convert("swb", corpora / "swb", tmp_path / "out").was_up_to_date


def test_an_inner_archive_lost_in_a_power_failure_is_taken_out_again(corpora, shards, tmp_path):
    bundle = shutil.make_archive(tmp_path / "in/bundle", "zip", corpora / "voicebank")
    stop_before_commit("voicebank", bundle, tmp_path / "out")
    assert [path.write_bytes(b"") for path in (tmp_path / "out").glob(".*/**/archives/*")]
    convert("voicebank", bundle, tmp_path / "out", skip_damaged=True)
    assert tree(tmp_path / "out") == tree(shards / "voicebank")


@pytest.mark.parametrize("victim", ["p232_001.wav", "noisy_testset_wav.zip"])
def test_a_file_that_is_cut_during_the_run_is_damage(victim, corpora, tmp_path):
    class Cutting(ThreadPoolExecutor):
        def submit(self, *call):
            os.truncate(file, 1001)
            return super().submit(*call)

    data = shutil.copytree(corpora / "voicebank", tmp_path / "in")
    if victim.endswith(".wav"):
        shutil.unpack_archive(data / "noisy_testset_wav.zip", data)
        (data / "noisy_testset_wav.zip").unlink()
    file = next(data.rglob(victim))
    with Cutting(1) as executor, pytest.raises(DamageError, match=f"{victim}.*: it is cut off, or was changed"):
        convert("voicebank", data, tmp_path / "out", split="test", executor=executor)
