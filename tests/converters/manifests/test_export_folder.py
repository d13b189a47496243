import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest

from speechshards.converters import verify
from speechshards.loaders import DamageError, DataError, StorageError, UsageError
from support.consumers import READERS, lines
from support.corpora import MISHAPS, read_shards, run_cli, tree
from support.material import EVERY_FORMAT, Spoken, export, not_held

MERGE = "eval=eval_clean+eval_other"


def audio_files(out):
    return [name for name in tree(out) if name.endswith((".wav", ".flac"))]


@pytest.mark.parametrize(
    ("formats", "folder", "ending"),
    [
        (EVERY_FORMAT, "audiofolder/dev_clean/", ".wav"),
        (["nemo", "lhotse"], "nemo/audio/dev_clean/", ".flac"),
        (["webdataset", "fairseq", "kaldi"], "kaldi/audio/dev_clean/", ".wav"),
    ],
)
def test_formats_share_one_copy(formats, folder, ending, corpora, tmp_path):
    index = export("librispeech", corpora / "librispeech", tmp_path, to=formats, split="dev_clean").index
    files = audio_files(tmp_path)
    assert len(files) == index.splits["dev_clean"].utterances
    assert all(name.startswith(folder) and name.endswith(ending) for name in files)
    assert set(tree(tmp_path)) == {"index.json", *index.file_names(), *files}
    assert bool(list(tmp_path.glob("*/*.tar"))) == ("webdataset" in formats)
    verify(tmp_path, decode=True, workers=1)
    (tmp_path / files[0]).unlink()
    with pytest.raises(DamageError, match=files[0]):
        verify(tmp_path, workers=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "runs",
    [
        [{"to": ["nemo"]}, {"to": ["webdataset"]}, {"to": ["kaldi"], "merge": MERGE}, {"to": EVERY_FORMAT}],
        [
            {"to": EVERY_FORMAT, "split": ["eval_other", "dev"]},
            {"to": EVERY_FORMAT, "split": "eval_clean", "merge": MERGE},
            {"to": EVERY_FORMAT, "split": "train"},
        ],
        [{"to": ["webdataset"]}, {"to": ["lhotse"], "in_place": True}, {"to": ["fairseq"], "merge": MERGE}],
    ],
)
def test_later_runs_add_up_to_one_run(runs, corpora, tmp_path):
    out = tmp_path / "out"
    for options in runs:
        export("ksponspeech", corpora / "ksponspeech", out, **options)
    stepwise = tree(out)
    shutil.rmtree(out)
    formats, in_place = [name for run in runs for name in run["to"]], any("in_place" in run for run in runs)
    export("ksponspeech", corpora / "ksponspeech", out, to=formats, merge=MERGE, in_place=in_place, workers=2)
    assert tree(out) == stepwise
    assert export(
        "ksponspeech", corpora / "ksponspeech", out, to=formats, merge=MERGE, in_place=in_place
    ).was_up_to_date


def test_rows_that_a_format_lacks_stay_recorded_once(tmp_path):
    splits = {"a": "dev", "b": "dev", "c": "test", "d": "train"}
    export(Spoken({"a": "$5", "b": "five"}, splits=splits), tmp_path, to="speechbrain-csv")
    export(Spoken({"c": "$6", "d": "six"}, splits=splits), tmp_path, to="speechbrain-csv", merge="both=dev+test")
    assert not_held(tmp_path, "speechbrain-csv").keys() == {"a", "c"}
    assert list(READERS["speechbrain-csv"](tmp_path, "both")) == ["b"]
    assert not (tmp_path / "speechbrain-csv/test.csv").exists()  # SpeechBrain fails on an empty manifest


def test_a_merge_lists_its_splits_once_more(corpora, tmp_path):
    formats = [argument for name in EVERY_FORMAT for argument in ("--to", name)]
    result = run_cli("convert", "ksponspeech", corpora / "ksponspeech", tmp_path, *formats, "--merge", MERGE)
    assert result.returncode == 0, result.stderr
    for read in READERS.values():
        merged, parts = read(tmp_path, "eval"), read(tmp_path, "eval_clean") | read(tmp_path, "eval_other")
        assert merged.keys() == parts.keys()
        assert all(np.array_equal(merged[key].samples, parts[key].samples) for key in parts)
    words = [line for split in ("train", "dev", "eval") for line in lines(tmp_path / f"fairseq/{split}.wrd")]
    assert f"| {len(' '.join(words).split())}" in lines(tmp_path / "fairseq/dict.ltr.txt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "nemo", "merge": "dev=eval_clean+eval_other"}, "has the name of a split"),
        ({"to": "nemo", "merge": "eval=eval_clean+evil"}, "needs the split 'evil'"),
        ({"to": "nemo", "merge": MERGE, "split": "eval_clean"}, "needs the split 'eval_other'"),
        ({"to": "audiofolder", "merge": "all=train+dev"}, "reserves"),
        ({"to": ["nemo", "webdataset"], "merge": MERGE, "in_place": True}, "cannot merge splits in place"),
        ({"to": ["kaldi", "webdataset"], "in_place": True}, "kaldi cannot read the shards"),
        ({"to": "audiofolder", "in_place": True}, "audiofolder cannot read source files"),
    ],
)
def test_what_cannot_work_is_refused_before_reading(options, message, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/KsponSpeech_01.zip").write_text("would be damage, if it were read")
    with pytest.raises(UsageError, match=message):
        export("ksponspeech", tmp_path / "in", tmp_path / "out", **options)


def test_splits_that_share_an_id_are_not_merged(unpacked, tmp_path):
    for subset in ("dev-clean", "dev-clean-2"):
        shutil.copytree(next(unpacked.rglob("dev-clean")), tmp_path / "in" / subset)
    with pytest.raises(DataError, match=r"would list the id [\d-]+ twice"):
        export("librispeech", tmp_path / "in", tmp_path / "out", to="nemo", merge="dev=dev_clean+dev_clean_2")


def test_unsuitable_sources_are_not_read_in_place(corpora, unpacked, tmp_path):
    with pytest.raises(DataError, match="cannot be read in place"):
        export("librispeech", corpora / "librispeech", tmp_path, to="nemo", in_place=True)
    with pytest.raises(DataError, match="cannot be read in place"):
        export("librispeech", unpacked, tmp_path, to="nemo", in_place=True, sampling_rate=8000)
    with pytest.raises(DataError, match=r"\.flac: deepspeech reads only WAV"):
        export("librispeech", unpacked, tmp_path, to="deepspeech", in_place=True)
    export("librispeech", unpacked, tmp_path, to="nemo", in_place=True)
    with pytest.raises(UsageError, match="was made with --in-place"):
        export("librispeech", unpacked, tmp_path, to="audiofolder")


def test_wav_pairs_are_read_in_place(corpora, tmp_path):
    shutil.unpack_archive(corpora / "voicebank/testset_txt.zip", tmp_path / "in")
    for side in ("noisy", "clean"):
        shutil.unpack_archive(corpora / f"voicebank/{side}_testset_wav.zip", tmp_path / "in")
    formats = [name for name in EVERY_FORMAT if name != "audiofolder"]
    export("voicebank", tmp_path / "in", tmp_path / "out", to=formats, in_place=True, sampling_rate="native")
    export("voicebank", tmp_path / "in", tmp_path / "shards", sampling_rate="native")
    rows = sorted(read_shards(tmp_path / "shards")["test"], key=lambda row: row["id"])
    assert not audio_files(tmp_path / "out")
    for name in formats:
        for heard, row in zip(READERS[name](tmp_path / "out", "test").values(), rows, strict=True):
            assert np.array_equal(heard.samples, row["audio"]) and heard.seconds in (None, row["duration"])
            assert heard.clean is None or np.array_equal(heard.clean, row["clean_audio"])


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_formats_that_need_text_say_so(name, corpora, tmp_path):
    shutil.copytree(corpora / "voicebank", tmp_path / "in", ignore=shutil.ignore_patterns("*_txt.zip", "*trainset*"))
    if name in ("deepspeech", "speechbrain-csv", "kaldi", "fairseq"):
        with pytest.raises(DataError, match=f"{name} needs text.*Add the transcripts"):
            export("voicebank", tmp_path / "in", tmp_path / "out", to=name)
        assert not (tmp_path / "out").exists()
    else:
        export("voicebank", tmp_path / "in", tmp_path / "out", to=name)
        assert {each.text for each in READERS[name](tmp_path / "out", "test").values()} == {None}


def test_a_rerun_redoes_only_the_unfinished_files(corpora, tmp_path, monkeypatch):
    out, attempts = tmp_path / "out", []
    export("swb", corpora / "swb", out, to="deepspeech")
    expected = tree(out)
    shutil.rmtree(out)

    def fill_up(path, *arguments, open=open, **options):
        file = open(path, *arguments, **options)
        if str(path).endswith(".wav") and "w" in file.mode:
            attempts.append(path)
            if len(attempts) == 15:
                file.close()
                raise OSError(errno.ENOSPC, "No space left on device")
        return file

    monkeypatch.setattr("builtins.open", fill_up)
    with pytest.raises(StorageError, match="No space"):
        export("swb", corpora / "swb", out, to="deepspeech")
    assert not (out / "deepspeech").exists()
    export("swb", corpora / "swb", out, to="deepspeech")
    assert tree(out) == expected
    assert len(attempts) < len(audio_files(out)) + 15  # finished splits were kept


@pytest.mark.slow
def test_a_killed_run_is_finished_by_the_next(corpora, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"

    def run(fatal_step):
        log.write_text("")
        arguments = ["convert", "voicebank", corpora / "voicebank", out, "--to", "audiofolder", "--to", "kaldi"]
        command = [sys.executable, MISHAPS, "kill", str(fatal_step), log, *arguments]
        return subprocess.run([*command, "--workers", "1"], capture_output=True).returncode

    assert run(0) == 0
    expected, steps = tree(out), lines(log)
    second_receipt = [number for number, step in enumerate(steps, 1) if "/finished/" in step][1]
    audio_move = next(number for number, step in enumerate(steps, 1) if step.endswith("out/audiofolder/valid"))
    for step in (second_receipt, audio_move):
        shutil.rmtree(out)
        assert run(step) != 0 and not (out / "index.json").exists()
        export("voicebank", corpora / "voicebank", out, to=["audiofolder", "kaldi"])
        assert tree(out) == expected


def test_a_rerun_renews_absolute_paths_after_a_move(corpora, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    for out, next_out in ((here, there), (there, here), (here, there)):
        export("librispeech", corpora / "librispeech", out, to="kaldi")
        assert all(f" {out}/" in line for line in lines(out / "kaldi/dev_clean/wav.scp"))
        out.rename(next_out)


def test_users_files_beside_the_audio_are_kept(corpora, tmp_path):
    export("librispeech", corpora / "librispeech", tmp_path, to="nemo", split="dev_clean")
    (note := tmp_path / "nemo/audio/dev_clean/notes.txt").write_text("mine")
    export("librispeech", corpora / "librispeech", tmp_path, to="lhotse", split="dev_clean")
    export("librispeech", corpora / "librispeech", tmp_path, to="deepspeech", split="dev_clean")
    assert list(note.parent.iterdir()) == [note]
    verify(tmp_path, workers=1)


def test_a_bucket_gets_the_same_files(corpora, bucket, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        for out in (tmp_path, f"{bucket}/out"):
            export("voicebank", corpora / "voicebank", out, to=EVERY_FORMAT, split="test", executor=executor)
    fs, root = fsspec.url_to_fs(f"{bucket}/out")
    remote = {name.removeprefix(f"{root}/"): data for name, data in fs.cat(fs.find(root)).items()}
    assert remote.keys() == tree(tmp_path).keys()
    for name, data in tree(tmp_path).items():
        if not name.endswith((".gz", "index.json")):
            assert remote[name] == data.replace(bytes(tmp_path), f"{bucket}/out".encode())
    verify(f"{bucket}/out", decode=True, workers=1)
