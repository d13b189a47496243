"""An error about input that another SOURCE reads gives that command."""

import shutil

import pytest

from speechshards.converters import convert
from speechshards.loaders import DataError
from speechshards.loaders.core.sources import CORPORA
from speechshards.loaders.corpus import miniature, pack


def refusal(source, data_dir, out, **options):
    with pytest.raises(DataError) as caught:
        convert(source, data_dir, out, workers=1, progress=False, **options)
    return str(caught.value)


@pytest.mark.parametrize(("given", "right"), [("manifest", "librispeech"), ("shards", "swb"), ("swb", "voicebank")])
def test_a_corpus(corpora, tmp_path, given, right):
    assert f"speechshards convert {right} {corpora / right} {tmp_path}" in refusal(given, corpora / right, tmp_path)


@pytest.mark.parametrize("corpus", CORPORA)
def test_every_corpus_as_it_is_published(tmp_path, corpus):
    miniature(corpus).write(tmp_path / "in")
    assert f"speechshards convert {corpus} " in refusal("shards", tmp_path / "in", tmp_path / "out")


def test_transcripts_alone(corpora, tmp_path):
    transcripts = corpora / "swb/switchboard_word_alignments.tar.gz"
    shutil.unpack_archive(transcripts, tmp_path / "in")
    for data_dir in transcripts, tmp_path / "in":
        assert "speechshards convert swb " in refusal("manifest", data_dir, tmp_path / "out")


def test_tars_with_the_names_of_a_corpus_are_webdataset(tmp_path):
    members = {f"19-198-{number:04d}.{field}": b"{}" for number in range(9) for field in ("flac", "json")}
    (tmp_path / "0.tar").write_bytes(pack("0.tar", members))
    assert "convert webdataset" in refusal("manifest", tmp_path / "0.tar", tmp_path / "out")


@pytest.mark.parametrize("name", ["metadata.csv", "train.tsv"])
def test_a_table_is_not_taken_for_a_corpus_that_has_its_name(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    assert "another SOURCE" not in refusal("manifest", tmp_path / name, tmp_path / "out")


def test_an_archive_as_a_manifest(tmp_path):
    miniature("commonvoice").write(tmp_path / "in")
    message = refusal("manifest", next((tmp_path / "in").rglob("*.tar.gz")), tmp_path / "out")
    assert "is an archive" in message and "convert commonvoice" in message


def test_loose_recordings_are_not_taken_for_a_corpus(tmp_path):
    (tmp_path / "in/train").mkdir(parents=True)
    for name in ("train/1.wav", "train/2.wav", "train.csv"):
        (tmp_path / "in" / name).write_text("")
    assert "another SOURCE" not in refusal("manifest", tmp_path / "in", tmp_path / "out")


def test_shards_and_a_manifest_as_a_corpus(shards, tmp_path):
    assert "convert shards" in refusal("librispeech", shards / "swb", tmp_path / "out")
    (tmp_path / "my list.csv").write_text("path,text\n")
    assert f"convert manifest '{tmp_path}/my list.csv'" in refusal("swb", tmp_path / "my list.csv", tmp_path / "out")
    assert "another SOURCE" not in refusal("manifest", tmp_path / "my list.csv", tmp_path / "out")
