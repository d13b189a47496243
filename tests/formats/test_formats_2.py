"""Written by release 0.2.0, from tones and model-written sentences. Add to them, but never make one anew.

`shards-2` has Opus audio, a holdout, an append and an annotation. `index-2` is an annotated index of another program's
tar, whose path was made relative to this folder. Each state has the ids that its own run went on with.
"""

import io
import json
import shutil
import tarfile
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pytest
import soundfile

from speechshards.converters import info, verify
from speechshards.loaders import DataError, ShardStream, load_dataset
from speechshards.loaders.corpus import SENTENCES
from support.curating import annotate, column, convert

HERE = Path(__file__).parent
RUNS = json.loads((HERE / "states-2.json").read_text())


@pytest.fixture(autouse=True)
def here(monkeypatch):
    monkeypatch.chdir(HERE)


def in_every_reader(folder, tmp_path):
    """The rows of all splits by id, each with its samples as `audio`."""
    convert("shards", folder, copy := tmp_path / "copy")
    for url in folder, str(copy):
        splits = load_dataset(url, cache_dir=tmp_path / "cache")
        yield {row["id"]: row | {"audio": row["audio"]["array"]} for rows in splits.values() for row in rows}
        batches = ShardStream(url, list(splits), batch_size=1)
        yield {batch["id"][0]: {name: values[0] for name, values in batch.items()} for batch in batches}


def test_shards_open_whole(tmp_path):
    index = verify("shards-2", decode=True, workers=1)
    assert {name: split.utterances for name, split in index.splits.items()} == {"dev": 2, "train": 11}
    assert info("shards-2", where="wer < 0.5").to_dict()["where"]["splits"]["train"]["kept"]["utterances"] == 5
    for rows in in_every_reader("shards-2", tmp_path):
        assert len(rows) == 13
        for n in range(13):
            row, wer = rows[f"u{n:02d}"], n % 4 / 4 if n < 12 else None
            assert (row["text"], row["speaker_id"], row["wer"]) == (SENTENCES[n % 8], f"s{n % 5}", wer)
            tone = np.sin(np.arange(480 + 160 * (n % 5)) * 2 * np.pi * (200 + 50 * n) / 16000)
            assert np.corrcoef(row["audio"], tone)[0, 1] > 0.9


def test_their_holdout_stays_apart(tmp_path):
    out = shutil.copytree("shards-2", tmp_path / "out")
    (held,) = set(column(out, "speaker_id", "dev").values())
    rows = load_dataset("shards-2", split="dev", cache_dir=tmp_path / "cache").remove_columns("wer")
    rows = rows.map(lambda each: {"id": f"new-{each}"}, input_columns="id")
    convert(datasets.DatasetDict(train=rows), out, append=True)
    assert list(column(out, "speaker_id", "dev").values()) == [held] * 4
    with pytest.raises(DataError, match="holdouts go by it"):
        annotate(out, pa.table({"id": [min(column(out, "id", "train"))], "speaker_id": [held]}), overwrite=True)


def test_an_index_of_other_tars_opens_whole(tmp_path):
    assert verify("index-2/out", decode=True, workers=1).splits["train"].utterances == 4
    with tarfile.open("index-2/tars/train-000.tar") as tar:
        audio = [soundfile.read(io.BytesIO(tar.extractfile(f"t{n}.flac").read()))[0] for n in range(4)]
    for rows in in_every_reader("index-2/out", tmp_path):
        assert len(rows) == 4
        for n, wer in enumerate([0, 0.75, 0.25, None]):
            row = rows[f"t{n}"]
            assert (row["text"], row["speaker_id"], row["mos"], row["wer"]) == (SENTENCES[n], f"p{n % 2}", n + 0.5, wer)
            assert np.array_equal(row["audio"], audio[n])


@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["name"])
def test_a_state_goes_on_with_just_the_rows_that_are_left(run, world_size):
    seen = []
    for rank in range(world_size):
        stream = ShardStream(run["url"], rank=rank, world_size=world_size, **run["arguments"])
        stream.load_state_dict(run["state"])
        assert (stream.epoch, stream.step) == (run["state"]["epoch"], run["state"]["step"])
        seen += (key for batch in stream for key in batch["id"])
    assert sorted(seen) == run["rest"] != []
