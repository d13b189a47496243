import shutil
import subprocess
import sys
from dataclasses import replace

import pyarrow as pa
import pytest

from speechshards.converters import annotate, convert, index, info, push, verify
from speechshards.loaders import DamageError, DataError, ShardStream, UsageError, load_dataset
from support.corpora import MISHAPS, read_shards, run_cli, tree, upload
from support.foreign import assert_rows, encoded, write_corpus, write_tar
from support.media import sound
from support.services import dask_cluster

QUIET = {"workers": 1, "progress": False}


def test_only_an_index_is_written_and_all_commands_read_it(corpus, tmp_path):
    before = tree(corpus.tars)
    result = run_cli("index", corpus.tars, corpus.out, "--workers", 2)
    assert result.returncode == 0, result.stderr
    assert tree(corpus.tars) == before
    assert set(tree(corpus.out)) == {
        "README.md",
        "index.json",
        "skipped.jsonl",
        "dev/index.parquet",
        "train/index.parquet",
    }
    assert verify(corpus.out, decode=True, workers=1).splits["train"].seconds == pytest.approx(8.1)
    report = info(corpus.out)
    assert report.to_dict()["splits"]["train"]["utterances"] == 18 and "<audio" in report.to_html()
    convert("shards", corpus.out, tmp_path / "shards", **QUIET)
    assert_rows(read_shards(tmp_path / "shards")["train"], corpus.truth["train"])
    with pytest.raises(DataError, match="an index without its audio"):
        push(corpus.out, "me/mine")


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset(corpus, streaming):
    samples = sound(0.3)[:, 0]
    write_tar(
        corpus.tars / "train-003.tar", [("w.wav", encoded(samples, "wav")), ("w.json", {"text": "another codec"})]
    )
    corpus.index()
    rows = load_dataset(corpus.out, split="train", streaming=streaming)
    rows = [row | {"audio": row["audio"]["array"] * 32768} for row in rows]
    assert_rows(rows, corpus.truth["train"] | {"w": (samples, "another codec", None)})


@pytest.mark.parametrize("change", ["a bit", "longer", "gone"])
def test_a_tar_that_has_changed_is_reported(corpus, tmp_path, change):
    corpus.index()
    assert corpus.index().was_up_to_date
    tar = corpus.tars / "train-001.tar"
    {"a bit": corpus.flip, "longer": lambda: tar.write_bytes(tar.read_bytes() + bytes(512)), "gone": tar.unlink}[
        change
    ]()
    with pytest.raises(DamageError, match=r"train-001\.tar: .*has changed since it was indexed"):
        verify(corpus.out, workers=1)
    with pytest.raises(DataError, match=r"train-001\.tar: has changed.*--overwrite"):
        corpus.index()
    if change == "a bit":
        with pytest.raises(DamageError, match="its tar has changed"):
            convert("shards", corpus.out, tmp_path / "shards", **QUIET)
    corpus.index(overwrite=True)
    verify(corpus.out, workers=1)


def test_a_rerun_without_the_receipt_compares_the_content(corpus):
    corpus.index()
    before = tree(corpus.out)
    (corpus.tars / "dev-000.tar").touch()
    assert corpus.index().was_up_to_date and tree(corpus.out) == before
    with pytest.raises(DataError, match="other options"):
        corpus.index(text_column="json.speaker")


def test_splits_can_be_added(corpus, tmp_path):
    corpus.index(corpus.tars / "train-*.tar")
    write_corpus(tmp_path / "more")
    result = corpus.index(tmp_path / "more/dev-000.tar", options={"split": "test"})
    assert list(result.index.splits) == ["test", "train"] and verify(corpus.out, workers=1)
    with pytest.raises(DataError, match="would stay, with other settings"):
        corpus.index(split="dev", min_duration=0.3)


def test_damage_and_lengths(corpus):
    good, cut = (encoded(sound(seconds), "mp3") for seconds in (1, 2))
    members = [("a.mp3", cut[: len(cut) // 2]), ("a.json", {"text": "a"}), ("b.mp3", good), ("b.json", {"text": "b"})]
    write_tar(corpus.tars / "test-000.tar", members)
    with pytest.raises(DamageError, match=r"test-000\.tar: a: "):
        corpus.index()
    result = corpus.index(skip_damaged=True, min_duration=0.25)
    assert [split.utterances for split in result.index.splits.values()] == [5, 1, 15]
    assert result.index.splits["test"].seconds == 1 and verify(corpus.out, decode=True, workers=1)


def test_what_cannot_be_indexed(corpus, tmp_path, shards):
    write_corpus(tmp_path / "packed", mode="w:gz")
    disguised = shutil.copy(tmp_path / "packed/dev-000.tar.gz", tmp_path / "disguised.tar")
    for tars in (tmp_path / "packed", disguised):
        with pytest.raises(DataError, match=r"is compressed.*convert webdataset"):
            corpus.index(tars)
    with pytest.raises(UsageError, match="no sampling_rate"):
        corpus.index(sampling_rate=8000)
    with pytest.raises(DataError, match="holds input"):
        index(corpus.tars, tmp_path, overwrite=True)
    with pytest.raises(DataError, match="holds a conversion"):
        index(corpus.tars, shutil.copytree(shards / "swb", tmp_path / "swb"), overwrite=True)


def test_wrong_choices_are_explained(corpus):
    with pytest.raises(DataError, match="it holds dev, train"):
        corpus.index(split="test")
    with pytest.raises(DataError, match=r"no json\.said for text_column\. They have: id, text"):
        corpus.index(text_column="json.said")


def test_an_index_cannot_send_readers_just_anywhere(corpus):
    made = corpus.index().index
    forged = replace(made, splits={"train": replace(made.splits["train"], tars="memory://tars")})
    (corpus.out / "index.json").write_bytes(forged.encode())
    for read in (verify, ShardStream, load_dataset):
        with pytest.raises(DamageError, match="is not a path, or a URL that starts with"):
            read(corpus.out)


def test_tars_on_the_hub(corpus, hub):
    hub.write("tester/theirs", tree(corpus.tars))
    corpus.index("hf://datasets/tester/theirs", split="train")
    assert corpus.index("hf://datasets/tester/theirs/train-*.tar").was_up_to_date
    assert sum(len(batch["id"]) for batch in ShardStream(corpus.out, batch_size=4)) == 18


def test_a_restriction_stays(shards, tmp_path):
    assert index(shards / "swb/train", tmp_path, license="mit", **QUIET).index.about.restricted


def test_the_tars_are_never_changed(corpus, tmp_path):
    corpus.index()
    before = tree(corpus.tars)
    annotate(corpus.out, pa.table({"id": ["S1_W0"], "wer": [0.5]}), **QUIET)
    assert corpus.index().was_up_to_date and "wer" in verify(corpus.out, workers=1).columns
    with pytest.raises(DataError, match="never written to"):
        annotate(corpus.out, pa.table({"id": ["S1_W0"], "text": ["new"]}), overwrite=True, **QUIET)
    with pytest.raises(DataError, match="nothing can be appended"):
        convert("webdataset", corpus.tars, corpus.out, append=True, **QUIET)
    convert("webdataset", corpus.tars, corpus.out, overwrite=True, **QUIET)
    assert tree(corpus.tars) == before and verify(corpus.out, workers=1).splits["dev"].tars is None


@pytest.mark.parametrize("step", [3, 11])
def test_a_rerun_after_a_kill_reads_only_what_is_left(corpus, tmp_path, step):
    def listings(step):
        (log := tmp_path / "log").write_text("")
        arguments = ["kill", step, log, "index", corpus.tars, corpus.out, "--workers", 1]
        assert bool(subprocess.run([sys.executable, MISHAPS, *map(str, arguments)]).returncode) == bool(step)
        return sum(" replace " in line and line.endswith(".samples") for line in log.read_text().splitlines())

    assert listings(step) + listings(0) == 4
    index(corpus.tars, tmp_path / "straight", **QUIET)
    assert tree(corpus.out) == tree(tmp_path / "straight")


def test_from_a_bucket_to_a_bucket_on_dask(corpus, bucket):
    tars = upload(corpus.tars, f"{bucket}/tars") + "/train-{000..002}.tar"
    with dask_cluster() as cluster:
        index(tars, f"{bucket}/out", scheduler=cluster.scheduler_address, progress=False)
    assert verify(f"{bucket}/out", decode=True, workers=1).splits["train"].utterances == 18


def test_a_further_split_does_not_cost_the_annotations(corpus):
    corpus.index(split="dev")
    first = next(iter(ShardStream(corpus.out, "dev")))["id"][0]
    annotate(corpus.out, pa.table({"id": [first], "wer": [0.5]}), **QUIET)
    with pytest.raises(DataError, match="Index train to another OUT"):
        corpus.index()
