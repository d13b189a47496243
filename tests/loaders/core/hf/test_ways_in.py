"""Each in a process of its own, since both `register` and the decoder change `datasets` for good."""

import json

import pytest

from support.corpora import CORPORA, read_shards

STOCK = """
import json, sys
import datasets

from speechshards.loaders import register

corpora, names = sys.argv[1], sys.argv[2:]
register()
register()
ids = {}
for name in names:
    loaded = datasets.load_dataset(f"loaders/{name}", data_dir=f"{corpora}/{name}", num_proc=2)
    ids[name] = {split: [row["id"] for row in rows if len(row["audio"]["array"])] for split, rows in loaded.items()}

options = {"data_dir": f"{corpora}/librispeech"}
assert list(datasets.load_dataset("loaders/librispeech", name="dev_clean", **options)) == ["dev_clean"]
assert len(datasets.load_dataset("loaders/librispeech", split="dev_clean[:1]", **options)) == 1
stream = datasets.load_dataset("loaders/librispeech", split="dev_clean", streaming=True, case="upper", **options)
assert next(iter(stream))["text"].isupper()
assert len(datasets.load_dataset("text", data_files=__file__, split="train")) > 5
try:
    datasets.load_dataset("loaders/swb", **options)
except Exception as error:
    assert type(error).__name__ == "DataError" and "it should hold" in str(error), repr(error)
    print(json.dumps(ids))
"""

WITHOUT_TORCH = """
import sys
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = staticmethod(lambda name, *more: None if name.startswith("torch") else find(name, *more))
import datasets
from speechshards.converters import convert
from speechshards.loaders import load_dataset

for streaming in (True, False):
    rows = load_dataset("loaders/swb", data_dir=sys.argv[1], split="dev", streaming=streaming)
    rows = rows.cast_column("audio", datasets.Audio(sampling_rate=8000)).map(lambda row: {"audio": row["audio"]})
    row = next(iter(rows))
    assert abs(len(row["audio"]["array"]) - 8000 * row["duration"]) <= 1
    print(row["audio"]["sampling_rate"], row["audio"]["array"].dtype)
convert(rows, "out", progress=False)
assert "torch" not in sys.modules
"""

WORKERS = """
import sys
from torch.utils.data import DataLoader

def measure(row):
    return row["id"], len(row["audio"]["array"])

if __name__ == "__main__":  # so workers import nothing of ours by themselves
    from speechshards.loaders import load_dataset

    for method, streaming, workers in (("fork", False, 2), ("fork", True, 2), ("spawn", False, 1), ("spawn", True, 1)):
        rows = load_dataset("ksponspeech", data_dir=sys.argv[1], split="train", streaming=streaming)
        options = {"num_workers": workers, "multiprocessing_context": method, "collate_fn": measure}
        print(sorted(DataLoader(rows.with_format("torch"), None, **options)))
"""

UNTOUCHED = """
import importlib, multiprocess.reduction, multiprocessing.reduction, pkgutil, sys
import datasets, numpy

def state():
    owners = datasets.Audio, datasets.Dataset, datasets.IterableDataset, datasets.DatasetInfo, datasets.load
    reducers = (library.reduction.ForkingPickler._extra_reducers for library in (multiprocess, multiprocessing))
    return [{key: value for key, value in vars(owner).items() if key != "__slotnames__"} for owner in owners], [
        datasets.Audio in each for each in reducers
    ]

before = state()
for package in map(importlib.import_module, ("speechshards.loaders", "speechshards.converters")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
from speechshards.converters import convert
from speechshards.loaders import load_dataset, register
assert state() == before

def rows():
    yield {"audio": {"array": numpy.full(1600, 0.25), "sampling_rate": 16000}}

stream = datasets.IterableDataset.from_generator(rows, datasets.Features(audio=datasets.Audio()))
assert convert(stream, "out", workers=1, progress=False).index.splits["train"].utterances == 1
assert state() == before
register()
print(state() != before)
"""

WITH_TORCHCODEC = """
import sys, types
import datasets

datasets.Audio.decode_example = lambda *arguments, **keywords: "stock"
sys.modules["torchcodec.decoders"] = types.ModuleType("torchcodec.decoders")
from speechshards.loaders import load_dataset

print(load_dataset(sys.argv[1], split="dev")[0]["audio"])
"""


def ids_in(shards):
    return {
        name: {split: sorted(row["id"] for row in rows) for split, rows in read_shards(shards / name).items()}
        for name in CORPORA
    }


def test_stock_call_after_register(run_python, corpora, shards):
    assert json.loads(run_python(STOCK, corpora, *CORPORA)) == ids_in(shards)


@pytest.mark.slow
def test_neither_importing_nor_converting_changes_datasets(run_python):
    assert run_python(UNTOUCHED) == "True\n"


def test_the_stock_decoder_is_used_where_torchcodec_imports(run_python, shards):
    assert run_python(WITH_TORCHCODEC, shards / "swb") == "stock\n"


def test_rows_decode_without_torch(run_python, corpora):
    assert run_python(WITHOUT_TORCH, corpora / "swb") == "8000 float32\n" * 2


@pytest.mark.slow
def test_data_loader_workers_under_fork_and_spawn(run_python, corpora, shards):
    expected = sorted((row["id"], len(row["audio"])) for row in read_shards(shards / "ksponspeech")["train"])
    assert run_python(WORKERS, corpora / "ksponspeech") == f"{expected}\n" * 4
