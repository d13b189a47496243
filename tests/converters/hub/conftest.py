import pytest

from speechshards.loaders import register


@pytest.fixture(autouse=True)
def ready(monkeypatch):
    register()  # so that stock `datasets` decodes audio without torchcodec
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "20")
