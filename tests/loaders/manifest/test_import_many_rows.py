"""Manifests of more rows than are objects at one time."""

import gzip
import json
import tarfile
import tracemalloc

import pyarrow as pa
import pytest

from speechshards.loaders import DataError
from speechshards.loaders.corpus import Utterance
from support.corpora import open_source

COUNT = 1500
TEXT = 'a "}, {" b], ' * 40  # so that a JSON file is read in several pieces


def rows(count=COUNT):
    return [{"id": f"u{number}", "wav": "a.wav", "wrd": TEXT} for number in range(count)]


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def keyed(records):
    return json.dumps({record.pop("id"): record for record in records}, indent=2)


def keyed_on_one_line(records):
    return json.dumps(json.loads(keyed(records)))


def read(path):
    source = open_source("manifest", path)
    return source, list(source.utterances(None))


@pytest.mark.parametrize("encode", [lines, json.dumps, keyed, keyed_on_one_line])
def test_every_row_arrives_in_order(home, encode):
    _, utterances = read(home.write("train.json", encode(rows())))
    assert [(each.id, each.text) for each in utterances] == [(row["id"], TEXT) for row in rows()]


@pytest.mark.parametrize("encode", [lines, json.dumps, keyed, keyed_on_one_line])
def test_nan_is_a_missing_value_unless_it_is_text(home, encode):
    text = 'NaN \\" NaN, ' * 30
    _, utterances = read(home.write("train.json", encode([row | {"wrd": text, "snr": float("nan")} for row in rows()])))
    assert [(each.text, each.extras["snr"]) for each in utterances] == [(text, None)] * COUNT


def test_half_a_surrogate_pair_is_refused(home):
    text = json.dumps([row | {"wrd": "\N{EYE}A"} for row in rows(2)], indent=1)
    assert read(home.write("train.json", text))[1][0].text == "\N{EYE}A"
    with pytest.raises(DataError, match=r"not valid JSON.*line 5 "):
        read(home.write("train.json", text.replace("\\udc41", "")))


def test_a_number_too_large_for_a_json_array_is_refused(home):
    records = [row | {"hash": 2**64 - 1} for row in rows(2)]
    with pytest.raises(DataError, match=r"train\.json.*overflow.*JSON Lines"):
        read(home.write("train.json", json.dumps(records)))
    assert read(home.write("train.json", lines(records)))[1][0].extras == {"hash": str(2**64 - 1)}


def test_a_late_fault_in_json_is_placed_in_the_whole_file(home):
    text = json.dumps(rows(), indent=2).replace('"u1400"', "u1400")
    with pytest.raises(DataError, match=f"not valid JSON.*line {1400 * 5 + 3} "):
        read(home.write("train.json", text))


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("train.jsonl", lambda data: data.replace(b"u1400", b"\xe9"), "line 1401 is not UTF-8"),
        ("train.jsonl.gz", lambda data: gzip.compress(data)[:-20], "is cut off"),
        ("train.jsonl.gz", lambda data: gzip.compress(data)[:-8] + bytes(8), "is cut off"),
    ],
)
def test_a_late_fault_in_the_bytes_stops_the_import(home, name, spoil, cause):
    with pytest.raises(DataError, match=cause):
        read(home.write(name, spoil(lines(rows()).encode())))


def test_quotes_in_a_tsv_file_span_lines_unless_one_is_left_open(home):
    table = 'path\ttext\na.wav\t"one\n""two"""\nb.wav\t"three"\n'
    assert [each.text for each in read(home.write("train.tsv", table))[1]] == ['one\n"two"', "three"]
    table = 'path\ttext\na.wav\t"one\nb.wav\t"two"\n'
    assert [each.text for each in read(home.write("train.tsv", table))[1]] == ['"one', '"two"']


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
    assert utterances[0].audio.file == utterances[-2].audio.file
    assert [utterances[0].id, utterances[-1].id] == ["a-00000001-end", "more/a"]


def test_a_large_integer_among_small_ones_is_not_rounded(home):
    numbers = [1] * 100 + [2**60] + [1] * 100 + [0.5]
    records = [row | {"extra": number} for row, number in zip(rows(len(numbers)), numbers, strict=True)]
    assert read(home.write("train.jsonl", lines(records)))[1][100].extras == {"extra": str(2**60)}


def recording(key):
    source = {"type": "file", "channels": [0], "source": "a.wav"}
    return {"id": key, "sources": [source], "sampling_rate": 16000, "num_samples": 16000}


def supervision(key):
    return {"id": key, "recording_id": key, "start": 0, "duration": 1}


def cuts(home, keys):
    records = ({"type": "MonoCut", "recording": recording(key), "supervisions": [supervision(key)]} for key in keys)
    return home.write("cuts.jsonl", lines(records))


def lhotse_pair(home, keys):
    home.write("recordings.jsonl", lines(map(recording, keys)))
    return home.write("supervisions.jsonl", lines(map(supervision, keys)))


def kaldi(home, keys):
    home.write("segments", "".join(f"{key} {key} 0 -1\n" for key in keys))
    home.write("text", "".join(f"{key} words\n" for key in keys))
    return home.write("wav.scp", "".join(f"{key} a.wav\n" for key in keys))


def quoted_tsv(home, keys):
    return home.write("train.tsv", "id\tpath\ttext\n" + "".join(f'{key}\ta.wav\t"words"\n' for key in keys))


def speechbrain(home, keys):
    return home.write("train.json", json.dumps({key: {"wav": "a.wav", "wrd": "words"} for key in keys}))


def tarred_nemo(home, keys):
    with tarfile.open(home.folder / "audio_0.tar", "w") as tar:
        for key in keys:
            tar.addfile(tarfile.TarInfo(key))
    return home.write("train.json", lines({"audio_filepath": key, "shard_id": 0} for key in keys))


def mixed_column(home, keys):
    notes = ([key, 1 if number < 100 else 0.5] for number, key in enumerate(keys))
    return home.write("train.jsonl", lines({"path": "a.wav", "text": "", "note": {"a": a, "b": b}} for a, b in notes))


@pytest.mark.slow
@pytest.mark.parametrize("write", [cuts, lhotse_pair, kaldi, quoted_tsv, speechbrain, tarred_nemo, mixed_column])
def test_reading_holds_no_text_for_each_row(home, write):
    def peak(count):
        path = write(home, [f"{number:01000d}" for number in range(count)])
        tracemalloc.start()
        try:
            assert sum(isinstance(each, Utterance) for each in open_source("manifest", path).utterances(None)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # imports are not counted
    assert peak(256 + 768) - peak(256) < 200 * 768
