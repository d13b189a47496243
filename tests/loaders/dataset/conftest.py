import datasets
import pytest

from speechshards.loaders import register


@pytest.fixture(autouse=True)
def _audio_without_torchcodec():
    register()


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # it asks a host other than the Hub's
