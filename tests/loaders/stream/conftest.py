import io
import json
import random
import tarfile
from pathlib import Path

import pytest
import soundfile

from speechshards.loaders.core.storage.folder import open_folder
from support.corpora import make_shards


class Dataset:
    """Converted shards, and what the standard library and soundfile find in them."""

    def __init__(self, path):
        self.path, self.rows = Path(path), {}
        self.shards = sorted(self.path.glob("train/*.tar"))
        for shard in self.shards:
            with tarfile.open(shard) as tar:
                row = {}
                for member in tar:
                    field, data = member.name.partition(".")[2], tar.extractfile(member).read()
                    if field.endswith(("flac", "wav")):
                        column = "clean_audio" if field.startswith("clean") else "audio"
                        row[column] = soundfile.read(io.BytesIO(data), dtype="float32")[0]
                        row.update(shard=shard, offset=member.offset_data)
                    elif field == "json":
                        row.update(json.loads(data))
                        self.rows[row["id"]], row = row, {}
        self.ids, self.size = sorted(self.rows), sum(shard.stat().st_size for shard in self.shards)

    def check(self, batch, audio_columns=("audio",)):
        for column in audio_columns:
            assert batch[column].shape == (len(batch["id"]), max(batch["lengths"]))
            for utterance, audio, length in zip(batch["id"], batch[column], batch["lengths"], strict=True):
                assert audio[:length].tobytes() == self.rows[utterance][column].tobytes()
                assert not audio[length:].any()

    def upload(self, url):
        for path in self.path.rglob("*.*"):
            open_folder(url).write(path.relative_to(self.path).as_posix(), path.read_bytes())
        return url


def _made(path, count, shortest, longest, **options):
    rng = random.Random(count)
    make_shards(path, [rng.uniform(shortest, longest) for _ in range(count)], **options)
    return Dataset(path)


@pytest.fixture(scope="session")
def read_dataset():
    return Dataset


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """61 short utterances in several FLAC shards."""
    return _made(tmp_path_factory.mktemp("small") / "out", 61, 0.1, 0.8, shard_size="150kB")


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """About 64 MB of WAV, which is enough for several blocks a rank."""
    return _made(tmp_path_factory.mktemp("large") / "out", 400, 1, 9, shard_size="25MB", audio="wav")


@pytest.fixture(scope="session")
def scattered(tmp_path_factory):
    """100 shards of one utterance."""
    return _made(tmp_path_factory.mktemp("scattered") / "out", 100, 0.1, 0.2, shard_size="1kB")
