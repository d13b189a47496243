import shutil
from functools import partial

import datasets
import pyarrow as pa
import pytest

from speechshards.converters import info, push, verify
from speechshards.loaders import DataError, ShardStream, SpeechShardsError, load_dataset, register
from speechshards.loaders.corpus import open_folder
from support.corpora import ROOT, read_shards, run_cli, tree
from support.curating import annotate, column, convert, tars
from support.renames import interrupted_at


@pytest.mark.parametrize("to", [["webdataset"], ["webdataset", "nemo", "kaldi"], ["lhotse"]], ids="+".join)
def test_old_files_stay_and_a_repeat_adds_nothing(to, week, tmp_path):
    convert(
        "manifest", week(range(10)), out := tmp_path / "out", to=to, audio="wav", sampling_rate=8000, shard_size="20kB"
    )
    old = {name: data for name, data in tree(out).items() if name.endswith((".tar", ".wav", "index.parquet"))}
    told = run_cli("convert", "manifest", second := week(range(8, 15), "second"), out, "--append").stderr
    assert "there already: u008, u009" in told and old.items() < tree(out).items()
    convert("manifest", week(range(15), "both"), whole := tmp_path / "whole", to=to, audio="wav", sampling_rate=8000)
    assert all(column(out, name) == column(whole, name) for name in ("text", "_audio_hash", "duration"))
    split = verify(out, decode=True, workers=1).splits["train"]
    assert (split.utterances, split.remarks) == (15, {"resampled": 15})
    for name in {"nemo/train.json", "kaldi/train/text"} & tree(out).keys():
        assert tree(out)[name] == tree(whole)[name]
    appended = tree(out)
    shutil.copytree(second.parent, tmp_path / "copy")
    assert convert("manifest", tmp_path / "copy/train.csv", out, append=True).was_up_to_date and tree(out) == appended


def test_readers_see_old_and_new(week, tmp_path):
    convert("manifest", week(range(5)), out := tmp_path / "out", append=True)
    convert("manifest", week(range(5, 9), "second"), out, append=True)
    register()
    ids = [f"u{n:03d}" for n in range(9)]
    assert sorted(each for batch in ShardStream(out) for each in batch["id"]) == ids
    assert sorted(load_dataset(out, split="train")["id"]) == ids
    assert sorted(datasets.load_dataset(str(out), split="train")["__key__"]) == ids
    assert convert("manifest", week(range(5)), out).was_up_to_date and len(column(out, "id")) == 9


def test_a_repeat_adds_again_what_was_overwritten_since(week, tmp_path):
    convert("manifest", week(range(4)), out := tmp_path / "out")
    convert("manifest", part := week(range(2), "part"), out, append=True)
    convert("manifest", week([9], "other"), out, overwrite=True)
    convert("manifest", part, out, append=True)
    assert sorted(column(out, "id")) == ["u000", "u001", "u009"]


def test_another_source_is_added_to_manifests_that_read_the_shards(corpora, week, tmp_path):
    convert("swb", corpora / "swb", out := tmp_path / "out", to=["webdataset", "nemo"], in_place=True)
    convert("manifest", week([1]), out, append=True)
    assert "u001" in (out / "nemo/train/tarred_audio_manifest.json").read_text()


def test_opus_shards_are_joined_without_encoding_them_again(week, tmp_path):
    for name, numbers in ("a", [0]), ("b", [1]):
        convert("manifest", week(numbers, name), tmp_path / name, audio="opus")
        convert("shards", tmp_path / name, out := tmp_path / "out", append=True)
    assert column(out, "_audio_size") == column(tmp_path / "a", "_audio_size") | column(tmp_path / "b", "_audio_size")
    assert verify(out, decode=True, workers=1).splits["train"].codec == "opus"


def test_what_does_not_fit_is_refused_and_changes_nothing(week, tmp_path):
    convert("manifest", week(range(5)), out := tmp_path / "out")
    before, other_text, other_audio = tree(out), week(range(3, 7), "text"), week(range(3, 7), "audio")
    other_text.write_text(other_text.read_text().replace("rain fell", "snow fell"))
    shutil.copy(other_audio.parent / "6.wav", other_audio.parent / "4.wav")
    for manifest, options, message in (
        (other_text, {}, "has 'u003' with other text"),
        (other_audio, {}, "has 'u004' with other audio"),
        (week([7], "wider", mood="glad"), {}, "has no column 'mood'"),
        (week([7], "rate"), {"sampling_rate": 8000}, "sampling_rate: 16000 there, 8000 here"),
        (week([7], "format"), {"to": "nemo"}, "appending cannot change that"),
    ):
        with pytest.raises(DataError, match=message):
            convert("manifest", manifest, out, append=True, **options)
        assert tree(out) == before


def test_annotations_stay_and_new_rows_may_bring_theirs(week, tmp_path):
    convert("manifest", week(range(2)), out := tmp_path / "out")
    annotate(out, pa.table({"id": ["u000"], "wer": [0.5]}))
    convert("manifest", week([0, 2], "second"), out, append=True)
    convert("manifest", week([3], "third", wer="0.25"), out, append=True)
    assert column(out, "wer") == {"u000": 0.5, "u001": None, "u002": None, "u003": 0.25}
    assert not any("wer" in row for row in read_shards(out)["train"])


def test_licences_combine_to_the_stricter(corpora, week, tmp_path):
    convert("librispeech", corpora / "librispeech", out := tmp_path / "out", split="dev_clean")
    more = partial(convert, "manifest", out=out, append=True, options={"split": "dev_clean"})
    about = more(week([0], "a"), license="cc-by-4.0").index.about
    assert (about.license, about.title) == ("cc-by-4.0", "LibriSpeech")
    assert more(week([1], "b")).index.about.license is None
    convert("ksponspeech", corpora / "ksponspeech", out, split="dev", append=True)
    assert more(week([2], "c"), license="mit").index.about.restricted
    with pytest.raises(DataError, match="must not be public"):
        push(out, "me/mixed", public=True)


@pytest.mark.slow
@pytest.mark.parametrize("moment", [".tar", "journal.json", "out/train/index_1.parquet", "out/index.json"])
def test_an_interrupted_append_is_finished_by_the_next(moment, week, tmp_path):
    first, second = week(range(5)), week(range(5, 9), "second")
    for name in "expected", "out":
        convert("manifest", first, tmp_path / name, to=["webdataset", "nemo"], audio="wav")
    before = tree(out := tmp_path / "out")
    convert("manifest", second, tmp_path / "expected", append=True)
    with interrupted_at(moment):
        convert("manifest", second, out, append=True)
    assert before.items() <= tree(out).items() or not (out / "index.json").exists()
    convert("manifest", second, out, append=True)
    assert tree(out) == tree(tmp_path / "expected")


def test_a_bucket_gets_the_same(week, tmp_path, bucket):
    for place in bucket, tmp_path / "out":
        convert("manifest", week(range(3)), place, to=["webdataset", "nemo"])
        convert("manifest", week(range(2, 6), "second"), place, append=True)
    assert {entry.name: open_folder(bucket).read(entry.name) for entry in open_folder(bucket).walk()} == tree(
        tmp_path / "out"
    )


def test_a_folder_of_format_1_is_appended_to(tmp_path, corpora):
    out = shutil.copytree(ROOT / "tests/formats/shards-1", tmp_path / "out")
    before, count = tars(out), len(column(out, "id"))
    rows = load_dataset(out, split="test").map(lambda each: {"id": f"new-{each}"}, input_columns="id")
    convert(rows, out, append=True)
    assert before.items() < tars(out).items() and verify(out, workers=1).splits["test"].utterances == 2 * count


def test_a_push_sends_only_what_is_new(week, tmp_path, hub):
    convert("manifest", week(range(9)), out := tmp_path / "out", shard_size="20kB")
    push(out, "me/weeks", progress=False)
    before = tree(out)
    convert("manifest", week([9], "second"), out, append=True)
    new = [data for name, data in tree(out).items() if name not in before]
    assert len(new) == 2 and push(out, "me/weeks", progress=False).uploaded_bytes == sum(map(len, new))
    assert verify("hf://datasets/me/weeks", workers=1).splits["train"].utterances == 10
    annotate(out, pa.table({"id": ["u000"], "wer": [0.5]}))
    push(out, "me/weeks", progress=False)
    annotate(out, pa.table({"id": ["u009"], "wer": [0.25]}))
    assert push(out, "me/weeks", progress=False).uploaded_bytes == (out / "train/index_1.parquet").stat().st_size


def test_appended_rows_are_curated_like_the_first(week, tmp_path):
    for name, numbers in ("a", range(4)), ("b", range(4, 7)), ("c", range(7, 9)):
        convert("manifest", week(numbers, name), out := tmp_path / "out", to=["webdataset", "nemo"], append=True)
    table = {"id": ["u008", "u001", "u005"], "wer": [0.1, 0.2, 0.9], "text": [None, None, "mended " * 99]}
    assert annotate(out, pa.table(table), overwrite=True).rewritten == 1
    kept = {
        key: wer
        for batch in ShardStream(out, where="wer < 0.5")
        for key, wer in zip(batch["id"], batch["wer"], strict=True)
    }
    assert kept == {"u008": 0.1, "u001": 0.2}
    assert info(out, where="wer < 0.5").to_dict()["where"]["splits"]["train"]["kept"]["utterances"] == 2
    assert len(lines := (out / "nemo/train.json").read_text().splitlines()) == 9 and "mended" in lines[5]
    verify(out, workers=1)
    convert("manifest", week([9], "d"), out, overwrite=True)
    assert [path.name for path in out.glob("train/*.parquet")] == ["index.parquet"]


@pytest.mark.parametrize("content", [None, b"PAR1"], ids=["missing", "damaged"])
def test_a_lost_table_of_an_append_is_named(content, week, tmp_path):
    for name, numbers in ("a", [0]), ("b", [1]):
        convert("manifest", week(numbers, name), out := tmp_path / "out", append=True)
    (table := out / "train/index_1.parquet").unlink()
    if content:
        table.write_bytes(content)
    for read in verify, info, ShardStream, partial(convert, "manifest", week([2], "c"), append=True):
        with pytest.raises(SpeechShardsError, match=r"index_1\.parquet"):
            read(out)
