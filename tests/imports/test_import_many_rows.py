"""Manifests of more rows than are objects at one time."""

import json
import tracemalloc

import pyarrow as pa
import pytest

from speechshards.loaders.errors import DataError
from speechshards.loaders.source import open_source

COUNT = 1500
TEXT = 'a "}, {" b], ' * 40  # so that a JSON file is read in several pieces


def rows(count=COUNT):
    return [{"id": f"u{number}", "wav": "a.wav", "wrd": TEXT} for number in range(count)]


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def keyed(records):
    return json.dumps({record.pop("id"): record for record in records}, indent=2)


def read(path):
    source = open_source("manifest", path)
    return source, list(source.utterances(None))


@pytest.mark.parametrize("encode", [lines, json.dumps, keyed])
def test_every_row_arrives_in_order(home, encode):
    _, utterances = read(home.write("train.json", encode(rows())))
    assert [(each.id, each.text) for each in utterances] == [(row["id"], TEXT) for row in rows()]


def test_a_late_fault_in_json_is_placed_in_the_whole_file(home):
    text = json.dumps(rows(), indent=2).replace('"u1400"', "u1400")
    with pytest.raises(DataError, match=f"not valid JSON.*line {1400 * 5 + 3} "):
        read(home.write("train.json", text))


@pytest.mark.parametrize(
    ("early", "late", "kind", "values"),
    [
        (None, 7, pa.int64(), [None, 7]),
        (1, 0.5, pa.float64(), [1, 0.5]),
        (1, "x", pa.string(), ["1", "x"]),
        (2**60, 0.5, pa.string(), [str(2**60), "0.5"]),
        ({}, {"a": 1}, pa.struct({"a": pa.int64()}), [{}, {"a": 1}]),
    ],
)
def test_the_last_rows_have_a_say_in_a_columns_type(home, early, late, kind, values):
    records = [row | {"extra": early if number < 256 else late} for number, row in enumerate(rows(300))]
    source, utterances = read(home.write("train.jsonl", lines(records)))
    assert source.extra_columns() == {"extra": kind}
    assert [utterances[number].extras["extra"] for number in (0, -1)] == values


def test_distant_segments_share_their_recording_and_a_late_clash_renames_them(home):
    home.audio("more/a.wav")
    records = [{"audio_filepath": "a.wav", "offset": number / 1000} for number in range(1, 300)]
    _, utterances = read(home.write("train.json", lines([*records, {"audio_filepath": "more/a.wav"}])))
    assert utterances[0].audio.file is utterances[-2].audio.file
    assert [utterances[0].id, utterances[-1].id] == ["a-00000001-end", "more/a"]


def test_an_open_manifest_holds_few_bytes_for_each_row(home):
    path = home.write("train.jsonl", lines(rows()))
    read(path)  # imports are not counted
    tracemalloc.start()
    try:
        source = open_source("manifest", path)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 200 * COUNT
    assert sum(1 for _ in source.utterances(None)) == COUNT
