"""Miniature corpora, their shards, and ways to look at an output folder that use none of our readers."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speechshards.converters import convert
from speechshards.loaders.core.corpus.miniature import SENTENCES, babble, miniature
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.corpus import Clip, KeptFile, Source, Utterance, encode, open_folder
from speechshards.scripts.demo import DEMO_CORPORA

CORPORA = DEMO_CORPORA  # tests/loaders/corpora has the checks that run on every corpus
ROOT = Path(__file__).resolve().parents[2]
CLI = [sys.executable, "-m", "speechshards.scripts.cli"]
MISHAPS = ROOT / "tests/support/mishaps.py"
STRICT = [sys.executable, "-W", "always:This process"]  # shows the warning about forking while threads run


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    """`corpora / "swb"` holds that miniature corpus. Do not change it."""
    folder = tmp_path_factory.mktemp("corpora")
    for name in CORPORA:
        miniature(name).write(folder / name)
    return folder


@pytest.fixture(scope="session")
def shards(corpora, tmp_path_factory):
    """`shards / "swb"` is that corpus converted with the defaults. Do not change it."""
    folder = tmp_path_factory.mktemp("shards")
    for name in CORPORA:
        convert(name, corpora / name, folder / name, workers=1, progress=False)
    return folder


@pytest.fixture(scope="session")
def samples():
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the real corpus samples are not beside this checkout")
    return folder


class _Babble(Source):
    name = "babble"

    def __init__(self, durations, sampling_rate):
        super().__init__(None, None, {"sampling_rate": sampling_rate})
        self.durations = durations

    def utterances(self, workspace):
        rng, rate = np.random.default_rng(0), self.options.sampling_rate
        tape = babble(max(self.durations) + 1, rate, rng)
        for number, seconds in enumerate(self.durations):
            data = encode(tape[rng.integers(rate) :][: round(seconds * rate)], rate, "wav")
            clip, text = Clip(KeptFile(f"{number}.wav", len(data), data)), SENTENCES[number % len(SENTENCES)]
            yield Utterance(f"u{number:05d}", "train", clip, text, text.upper(), f"s{number // 8}")


def open_source(name, folder, splits=None, options=None, storage_options=None):
    return source_type(name)(open_folder(folder, storage_options), splits, options or {})


def make_shards(out, durations, sampling_rate=16000, **options):
    """One split, `train`, with an utterance of each duration."""
    return convert(_Babble(durations, sampling_rate), out, **{"workers": 1, "progress": False} | options)


def read_shards(out):
    """Each split's rows in stored order: the JSON member, int16 audio columns, `rate`, `txt` and `key`."""
    splits = {}
    for shard in sorted(Path(out).glob("*/audio_*.tar"), key=lambda path: int(path.stem.partition("_")[2])):
        with tarfile.open(shard) as tar:
            row = {}
            for member in tar:
                (key, _, field), data = member.name.partition("."), tar.extractfile(member).read()
                if field == "txt":
                    row["txt"] = data.decode()
                elif field == "json":
                    splits.setdefault(shard.parent.name, []).append({"key": key} | row | json.loads(data))
                    row = {}
                else:
                    column = f"{field.partition('.')[0]}_audio" if "." in field else "audio"
                    row[column], row["rate"] = soundfile.read(io.BytesIO(data), dtype="int16")
    return splits


def tree(folder):
    files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run_cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, **options)


def upload(local, url):
    for name, data in tree(local).items():
        open_folder(url).write(name, data)
    return url
