"""More rows than are held at one time, with columns that a database would change."""

import json
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from speechshards.converters import convert, verify
from speechshards.loaders.core.archives import LooseFile
from speechshards.loaders.corpus import Clip, KeptFile, Source, Utterance, encode
from support.corpora import read_shards

COUNT = 9000
COLUMNS = {
    "Text": (pa.large_string(), lambda n: f"T{n}"),
    "rowid": (pa.int16(), lambda n: -n),
    'a "b"; --': (pa.float32(), lambda n: n / 2),
    "when": (pa.timestamp("us", "UTC"), lambda n: datetime(2020, 1, 1, tzinfo=UTC) + timedelta(microseconds=n)),
    "pair": (pa.struct({"x": pa.int8(), "X": pa.string()}), lambda n: {"x": n % 9, "X": "é"} if n % 3 else None),
    "words": (pa.list_(pa.string()), lambda n: ["w"] * (n % 4)),
    "nothing": (pa.null(), lambda n: None),
}


def id_of(number):
    return f"{'aB한😀'[number % 4]}{number}"


class Many(Source):
    name = "many"

    def extra_columns(self):
        return {name: kind for name, (kind, _) in COLUMNS.items()}

    def utterances(self, workspace):
        for number in random.Random(0).sample(range(COUNT), COUNT):
            data = encode(np.full(16 + number % 7, number, np.int16), 16000, "wav")
            extras = {name: value(number) for name, (_, value) in COLUMNS.items()}
            clip = Clip(KeptFile(f"{number}.wav", len(data), data))
            yield Utterance(id_of(number), "train", clip, str(number), None, f"s{number % 5}", extras)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("many") / "out"
    convert(Many(None), out, to=["webdataset", "nemo"], audio="wav", shard_size="27MB", workers=1, progress=False)
    return out


@pytest.mark.slow
def test_every_row_keeps_its_own_audio(out):
    rows = read_shards(out)["train"]
    assert sorted(int(row["text"]) for row in rows) == list(range(COUNT))
    assert all(
        row["audio"].tolist() == [n] * (16 + n % 7) and row["id"] == id_of(n)
        for row in rows
        for n in [int(row["text"])]
    )
    assert len(verify(out, workers=1).splits["train"].shards) == 2


def test_every_column_keeps_its_type_and_its_values(out):
    table = pq.read_table(out / "train/index.parquet")
    numbers = list(map(int, table["text"].to_pylist()))
    for name, (kind, value) in COLUMNS.items():
        assert (table[name].type, table[name].to_pylist()) == (kind, list(map(value, numbers)))


def test_manifests_are_in_order_of_id(out):
    lines = (out / "nemo/train.json").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == sorted(map(id_of, range(COUNT)))


class Listed(Source):
    """Clips of these ids and lengths."""

    name = "listed"

    def __init__(self, clips, **options):
        super().__init__(None, options=options)
        self.clips = clips

    def utterances(self, workspace):
        for name, frames in self.clips:
            data = encode(np.full(frames, 9, np.int16), 16000, "wav")
            yield Utterance(name, "train", Clip(KeptFile(f"{name}.wav", len(data), data)), "a", None, None)


def test_an_id_is_known_again_however_long_ago_it_came(tmp_path):
    repeated = [0, 1023, 1024, 2500, 3299]
    source = Listed([(f"u{n}", 16) for n in range(3300)] + [(f"u{n}", 32) for n in repeated])
    result = convert(source, tmp_path, audio="wav", skip_damaged=True, workers=1, progress=False)
    assert [each.id for each in result.account.omissions] == [f"u{n}" for n in repeated]
    assert result.index.splits["train"].seconds == 3.3


def test_the_limits_of_duration_hold_to_the_sample(tmp_path):
    source = Listed([(str(n), n) for n in (1599, 1600, 1601, 4799, 4800, 4801)], min_duration=0.1, max_duration=0.3)
    convert(source, tmp_path, audio="wav", workers=1, progress=False)
    assert sorted(row["id"] for row in read_shards(tmp_path)["train"]) == ["1600", "1601", "4799", "4800"]


class Scattered(Source):
    """Segments of a few recordings, listed in no order."""

    name = "scattered"

    def utterances(self, workspace):
        files = [LooseFile(each.name, each.size, self.folder, each.name, each.stamp) for each in self.folder.walk()]
        for n in random.Random(0).sample(range(2500), 2500):
            file, step = sorted(files, key=lambda file: file.path)[n // 500], n % 500
            yield Utterance(str(n), "train", Clip(file, step / 1000, (step + 1) / 1000), "a", None, None)


def test_a_recording_is_read_once_however_its_segments_are_scattered(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for number, samples in enumerate(np.arange(2500, dtype=np.int16).repeat(16).reshape(5, -1)):
        (tmp_path / f"in/{number}.flac").write_bytes(encode(samples, 16000, "flac"))
    reads, fetch = [], LooseFile.fetch
    monkeypatch.setattr(LooseFile, "fetch", lambda file, *span: reads.append(file.path) or fetch(file, *span))
    convert(Scattered(tmp_path / "in"), tmp_path / "out", audio="wav", workers=1, progress=False)
    assert sorted(reads) == [f"{number}.flac" for number in range(5)]
    rows = read_shards(tmp_path / "out")["train"]
    assert len(rows) == 2500 and all(row["audio"].tolist() == [int(row["id"])] * 16 for row in rows)
