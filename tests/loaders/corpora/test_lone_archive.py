import shutil

import pytest

from speechshards.converters import convert
from speechshards.loaders import DataError


@pytest.mark.parametrize(("corpus", "pattern"), [("swb", "swb1*"), ("ksponspeech", "*_eval.zip")])
def test_an_audio_archive_without_its_transcripts(corpora, tmp_path, corpus, pattern):
    (tmp_path / "data").mkdir()
    archive = shutil.copy(next((corpora / corpus).glob(pattern)), tmp_path / "data")
    with pytest.raises(DataError, match=r"which is one file. Give its folder"):
        convert(corpus, archive, tmp_path / "out", workers=1)
    with pytest.raises(DataError, match=r"No transcripts found in .*data: it should hold"):
        convert(corpus, tmp_path / "data", tmp_path / "out", workers=1)
