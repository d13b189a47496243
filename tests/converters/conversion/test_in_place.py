"""Manifests that read the source files where they lie."""

import shutil
from functools import partial

import numpy as np
import pytest
import soundfile

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from speechshards.loaders import DamageError
from speechshards.loaders.corpus import open_folder
from support.corpora import tree

convert = partial(convert_loudly, workers=1, progress=False, to="nemo", in_place=True)


@pytest.fixture
def unpacked(corpora, tmp_path):
    shutil.unpack_archive(corpora / "librispeech/dev-clean.tar.gz", tmp_path / "in")
    return tmp_path / "in"


@pytest.mark.parametrize("decode", [False, True])
def test_verify_checks_the_source_files(decode, unpacked, tmp_path):
    convert("librispeech", unpacked, tmp_path / "out")
    verify(tmp_path / "out", decode, workers=1)
    gone, cut, swapped, intact, *_ = sorted(unpacked.rglob("*.flac"))
    gone.unlink()
    cut.write_bytes(cut.read_bytes()[:-500])
    swapped.write_bytes(intact.read_bytes())
    with pytest.raises(DamageError, match=f"{gone}: is missing.*Put it back") as error:
        verify(tmp_path / "out", decode, workers=1)
    assert [str(path) in str(error.value) for path in (cut, swapped, intact)] == [True, True, False]


def test_verify_checks_them_in_a_bucket(unpacked, bucket, tmp_path):
    for name, data in (files := tree(unpacked)).items():
        open_folder(bucket).write(name, data)
    convert("librispeech", bucket, tmp_path / "out")
    verify(tmp_path / "out", workers=1)
    open_folder(bucket).remove(gone := next(name for name in files if name.endswith(".flac")))
    with pytest.raises(DamageError, match=f"{bucket}/{gone}: is missing"):
        verify(tmp_path / "out", workers=1)


@pytest.mark.parametrize(
    ("name", "form", "frames"), [("a.wav", "WAV", 35 << 20), ("a.flac", "FLAC", 35 << 20), ("a.wav", "WAVEX", 999)]
)
def test_any_plain_file_is_accepted(name, form, frames, tmp_path):
    (tmp_path / "in").mkdir()
    noise = np.random.default_rng(0).integers(-30000, 30000, frames, np.int16)
    soundfile.write(tmp_path / "in" / name, noise, 16000, format=form)
    assert (tmp_path / "in" / name).stat().st_size > 1.9 * frames
    (tmp_path / "in/train.csv").write_text(f"audio,text\n{name},hello\n")
    assert convert("manifest", tmp_path / "in/train.csv", tmp_path / "out").index.splits["train"].seconds == round(
        frames / 16000, 6
    )
    verify(tmp_path / "out", workers=1)
    shutil.rmtree(tmp_path / "in")
