"""What every conversion promises holds for the sources that read anybody's files."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from speechshards.converters import convert, verify
from speechshards.converters.formats import FORMATS
from support.corpora import MISHAPS, tree
from support.foreign import encoded, write_corpus
from support.media import sound


def write_subtitles(folder):
    (folder / "talk.wav").write_bytes(encoded(sound(2), "wav"))
    (folder / "talk.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nOne.\n\n00:01.000 --> 00:02.000\nTwo.\n")


def write_parquet(folder):
    rows = [{"audio": {"bytes": encoded(sound(1, seed=seed)), "path": None}, "text": "One."} for seed in range(3)]
    pq.write_table(pa.Table.from_pylist(rows), folder / "train-00000-of-00001.parquet")


@pytest.mark.parametrize(
    ("source", "write"), [("subtitles", write_subtitles), ("webdataset", write_corpus), ("manifest", write_parquet)]
)
def test_every_format_is_written_across_a_kill(tmp_path, source, write):
    (data := tmp_path / "in").mkdir()
    write(data)
    options = {"to": ["webdataset", *FORMATS], "workers": 1, "progress": False}
    arguments = ["kill", 3, tmp_path / "log", "convert", source, data, tmp_path / "out", "--workers", 1]
    arguments += [each for name in options["to"] for each in ("--to", name)]
    assert subprocess.run([sys.executable, MISHAPS, *map(str, arguments)]).returncode == -9
    for out in ("out", "straight"):
        convert(source, data, tmp_path / out, **options)
    resumed, straight = (tree(tmp_path / out) for out in ("out", "straight"))
    assert resumed.keys() == straight.keys() and resumed["train/audio_0.tar"] == straight["train/audio_0.tar"]
    assert set(verify(tmp_path / "out", workers=1).splits["train"].formats) == set(options["to"])
