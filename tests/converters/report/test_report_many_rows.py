"""Splits of more rows than are held at one time."""

import pyarrow as pa

from speechshards.converters import info
from speechshards.converters.report import omissions, overlaps
from speechshards.loaders.core.corpus.utterance import Omission
from speechshards.loaders.core.format import index


def test_the_size_of_the_parts_makes_no_difference(dataset, monkeypatch):
    rows = [
        {"split": split, "id": f"u{number}", "speaker_id": f"s{number % 7}", "sound": str(number % 23), "seconds": 0.1}
        for split, numbers in {"dev": range(40, 52), "train": range(40), "train_2": range(5)}.items()
        for number in numbers
    ]
    left_out = [Omission(f"x{number}", ("train", "dev")[number % 2], f"why {number % 3}") for number in range(20)]
    out = dataset(*rows, *left_out)
    whole = info(out)
    assert {"shared_speakers", "shared_audio", "duplicated_audio"} <= {f["kind"] for f in whole.to_dict()["findings"]}
    expected = whole.to_dict(), whole.to_html()
    monkeypatch.setattr(index, "_BATCH", 2)
    monkeypatch.setattr(overlaps, "_BATCH", 1)
    monkeypatch.setattr(omissions, "_BLOCK", 120)
    parted = info(out)
    assert (parted.to_dict(), parted.to_html()) == expected


def test_a_report_does_not_hold_the_ids(dataset):
    out = dataset(*({"split": "train", "id": f"{number:01000d}", "seconds": 0.1} for number in range(100)))
    before = pa.total_allocated_bytes()
    report = info(out)
    assert pa.total_allocated_bytes() - before < 100 * 100
    assert report.to_dict()["splits"]["train"]["utterances"] == 100
