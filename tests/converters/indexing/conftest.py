import pytest

from speechshards.converters import index
from support.foreign import write_corpus


class Indexed:
    def __init__(self, folder):
        self.tars, self.out = folder / "tars", folder / "out"
        self.truth = write_corpus(self.tars)

    def index(self, tars=None, **options):
        return index(tars or self.tars, self.out, **{"workers": 1, "progress": False} | options)

    def flip(self, name="train-001.tar"):
        data = bytearray((self.tars / name).read_bytes())
        data[data.index(b"Say S")] ^= 1
        (self.tars / name).write_bytes(data)


@pytest.fixture
def corpus(tmp_path):
    return Indexed(tmp_path)
