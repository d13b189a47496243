import json
from functools import partial

import pytest

from speechshards.converters import info
from speechshards.loaders import DataError, UsageError
from support.corpora import read_shards, run_cli
from support.curating import column, convert


@pytest.mark.parametrize(
    ("where", "meets"),
    [
        ("channel = 'A' and text not like '%guess%'", lambda row: row["channel"] == "A" and "guess" not in row["text"]),
        ("Duration between 1.9 and 2.5 -- seconds", lambda row: 1.9 <= row["duration"] <= 2.5),
        (
            "len(list_filter(text.split(' '), lambda w: len(w) > 4)) > 0",
            lambda row: max(map(len, row["text"].split())) > 4,
        ),
        ("gender = 'f' or channel = 'B'", lambda row: row["channel"] == "B"),
    ],
)
def test_convert_and_info_keep_the_same_rows(where, meets, corpora, shards, tmp_path):
    rows = read_shards(shards / "swb")["train"]
    kept, dropped = ([row for row in rows if meets(row) == side] for side in (True, False))
    convert("swb", corpora / "swb", tmp_path, split="train", where=where)
    assert kept and column(tmp_path, "id").keys() == {row["id"] for row in kept}
    skipped = map(json.loads, (tmp_path / "skipped.jsonl").read_text().splitlines())
    assert dropped and {each["id"] for each in skipped if "condition" in each["reason"]} == {
        row["id"] for row in dropped
    }
    report = info(shards / "swb", where=where)
    for name, its_rows in ("kept", kept), ("dropped", dropped):
        expected = {
            "utterances": len(its_rows),
            "hours": pytest.approx(sum(row["duration"] for row in its_rows) / 3600),
        }
        assert report.to_dict()["where"]["splits"]["train"][name] == expected
    assert all(f"({len(kept)} utterances), drops" in text for text in (report.to_text(), report.to_html()))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("duraton < 3", "Did you mean duration"),
        ('channel = "A"', "Text goes in 'single quotes'"),
        ("duration", "gives double"),
        ("duration <", "cannot be"),
        ("true); select (1", "cannot be"),
        ("true) from range(3) where (true", "cannot be"),
        ("text > 3 and id::int > 0", "cannot be used"),
        ("avg(duration) > 1", "aggregate"),
        ("random() < 0.5", "could differ"),
        ("uuid()::text < id", "could differ"),
        ("now() > '2020-01-01'", "could differ"),
        ("current_date > '2020-01-01'", "not a column"),
        ("text in (select content from read_text('README.md'))", "one row"),
        ("row_number() over () < 5", "one row"),
        ("", "empty"),
    ],
)
def test_a_wrong_condition_is_wrong_usage(where, message, corpora, shards, tmp_path):
    for call in partial(info, shards / "swb"), partial(convert, "shards", shards / "swb", tmp_path / "out"):
        with pytest.raises(UsageError, match=message):
            call(where=where)
    assert not (tmp_path / "out").exists()


def test_the_command_line_exits_with_2(shards):
    assert run_cli("info", shards / "swb", "--where", "wer < 1").returncode == 2


def test_a_condition_that_no_row_meets_says_so(shards, tmp_path):
    with pytest.raises(DataError, match="none meets the condition"):
        convert("shards", shards / "swb", tmp_path, where="duration > 100")
