import pytest

from support.copies import Copy


@pytest.fixture
def copy_of(tmp_path):
    return lambda corpus: Copy(corpus, tmp_path / corpus)


@pytest.fixture
def librispeech(copy_of):
    return copy_of("librispeech")


@pytest.fixture
def swb(copy_of):
    return copy_of("swb")


@pytest.fixture
def kspon(copy_of):
    return copy_of("ksponspeech")


@pytest.fixture
def voicebank(copy_of):
    return copy_of("voicebank")
