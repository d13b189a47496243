"""An error about input that another SOURCE reads gives that command."""

import pytest

from speechshards.converters import convert
from speechshards.loaders import DataError
from support.corpora import miniature


def refusal(source, data_dir, out, **options):
    with pytest.raises(DataError) as caught:
        convert(source, data_dir, out, workers=1, progress=False, **options)
    return str(caught.value)


@pytest.mark.parametrize(("given", "right"), [("manifest", "librispeech"), ("shards", "swb"), ("swb", "voicebank")])
def test_a_corpus(corpora, tmp_path, given, right):
    assert f"speechshards convert {right} {corpora / right} {tmp_path}" in refusal(given, corpora / right, tmp_path)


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
