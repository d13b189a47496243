"""Mixtures as users write them. `test_stream_plan.py` has their order."""

import json
import re
import shutil
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import soundfile

from speechshards.converters import convert
from speechshards.loaders import DataError, ShardStream, UsageError
from support.corpora import make_shards
from support.proxy import FileServer


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`calls` has 36 s in short utterances, and `books` 144 s in longer ones."""
    home = tmp_path_factory.mktemp("mixtures")
    make_shards(home / "calls", [0.1, 0.2, 0.3] * 60, 1000)
    make_shards(home / "books", [0.5, 0.6, 0.7] * 80, 1000)
    return home


def rows(batches, *columns):
    return [row for batch in batches for row in zip(*(batch[column] for column in columns), strict=True)]


def seconds(batches):
    totals = Counter()
    for name, duration in rows(batches, "dataset", "duration"):
        totals[name] += duration
    return totals


def imported(folder, samples, rate, columns, **options):
    """A dataset of one utterance."""
    folder.mkdir()
    soundfile.write(folder / "a.wav", samples, rate, "PCM_16")
    (folder / "train.jsonl").write_text(json.dumps({"audio": "a.wav", "text": "a"} | columns))
    convert(
        "manifest", folder / "train.jsonl", folder / "out", workers=1, progress=False, sampling_rate="native", **options
    )
    return folder / "out"


@pytest.mark.parametrize(
    ("weights", "settings", "calls", "total"),
    [
        ((None, None), {}, 0.2, 180),
        ((3, 1), {}, 0.75, 180),
        ((0, 5), {}, 0, 180),
        ((0.1, 0.3), {"epoch_hours": 0.02}, 0.25, 72),
        ((None, None), {"temperature": 2}, 1 / 3, 180),
        ((None, None), {"epoch_hours": 0.1}, 0.2, 360),
    ],
)
def test_shares_are_of_seconds_in_every_epoch(home, weights, settings, calls, total):
    entries = [{"url": home / name, "weight": weight} for name, weight in zip(("calls", "books"), weights, strict=True)]
    stream = ShardStream(entries, batch_size=20, **settings)
    assert [share.share for share in stream.mixture] == pytest.approx([calls, 1 - calls], abs=1e-3)
    for _ in range(3):
        found = seconds(stream)
        assert found["calls"] / found.total() == pytest.approx(calls, abs=0.01)
        assert found.total() == pytest.approx(total, rel=0.05)


def test_the_stream_prints_its_mixture(home):
    entries = [{"url": home / "calls", "weight": 1, "name": "phone"}, {"url": home / "books", "weight": 3}]
    assert [line.split() for line in str(ShardStream(entries, epoch_hours=2)).splitlines()] == [
        ["dataset", "hours", "in", "an", "epoch", "share", "repeats"],
        ["phone", "0.01", "0.50", "25.0%", "50.00"],
        ["books", "0.04", "1.50", "75.0%", "37.50"],
    ]


def test_sources_may_differ_in_rate_encoding_channels_columns_and_store(tmp_path):
    tone = np.sin(np.arange(4000) / 9) / 2
    stereo = imported(tmp_path / "a", np.stack([tone, tone / 2], 1), 8000, {"room": 7}, channels="keep", audio="wav")
    mono = imported(tmp_path / "b", tone, 4000, {"language": "fr"})
    with FileServer(mono) as server:
        entries = [
            {"url": stereo, "name": "a", "tags": {"language": "de", "kind": 1}},
            {"url": server.url, "name": "b"},
        ]
        (batch,) = ShardStream(entries, sampling_rate=4000)
    assert rows([batch], "dataset", "language", "kind", "room", "lengths") == [
        ("b", "fr", None, None, 4000),
        ("a", "de", 1, 7, 2000),
    ]
    np.testing.assert_allclose(batch["audio"][0], [tone, 0 * tone], atol=1e-4)
    np.testing.assert_allclose(batch["audio"][1, :, 100:1900], [tone[200:3800:2], tone[200:3800:2] / 2], atol=1e-3)
    assert not batch["audio"][1, :, 2000:].any()


def test_stored_columns_with_the_names_of_ours_arrive_too(tmp_path):
    url = imported(tmp_path / "in", np.full(800, 0.1), 8000, {"lengths": "long", "dataset": "old"})
    assert rows(ShardStream(url), "lengths", "stored_lengths", "dataset") == [(800, "long", "old")]
    assert rows(ShardStream([{"url": url, "name": "new"}]), "dataset", "stored_dataset") == [("new", "old")]


def test_datasets_without_names_are_told_apart_and_twins_walk_apart(home, tmp_path):
    twin = shutil.copytree(home / "calls", tmp_path / "calls")
    batches = list(ShardStream([home / "calls", twin, home / "books"], epoch_hours=0.01))
    assert seconds(batches).keys() == {f"{home}/calls/train", f"{twin}/train", "books"}
    ids = Counter(key for name, key in rows(batches, "dataset", "id") if name != "books")
    assert len(ids) > 0.7 * ids.total()


YAML = """\
# Norwegian calls
- url: {home}/calls
  weight: 1e0
  tags: {{language: no, year: 2020}}
- {{url: "{home}/books", split: train, weight: 3, name: Bücher}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["mix.yaml", "mix.JSON"])
def test_a_file_gives_the_same_as_its_list(home, tmp_path, name, encoding):
    entries = [
        {"url": f"{home}/calls", "weight": 1, "tags": {"language": "no", "year": 2020}},
        {"url": f"{home}/books", "split": "train", "weight": 3, "name": "Bücher"},
    ]
    text = YAML.format(home=home) if name.endswith("yaml") else json.dumps(entries, ensure_ascii=False, indent="\t")
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    found, expected = (islice(ShardStream(url, batch_size=30), 4) for url in (tmp_path / name, entries))
    assert rows(found, "id", "dataset", "language", "year") == rows(expected, "id", "dataset", "language", "year")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- url: a\n weight: 1", "cannot be read as a mixture"),
        ("- url: a\n  url: b", "the key 'url' twice"),
        ("sources: [a]", "is not a list"),
        ("", "is not a list"),
        ("- url: a\n  weight: 0,5", "entry 1: weight is '0,5'"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (path := tmp_path / "mix.yml").write_text(text)
    with pytest.raises(UsageError, match=f"^{path}.*{message}"):
        ShardStream(path)


@pytest.mark.parametrize(
    ("first", "second", "settings", "message"),
    [
        ({}, {"wieght": 1}, {}, "entry 2 (b): has the unknown key 'wieght'"),
        ({"weight": 1}, {}, {}, "entry 2 (b): has no weight"),
        ({"weight": 1}, {"weight": -1}, {}, "entry 2 (b): weight is -1"),
        ({"weight": 1}, {"weight": float("nan")}, {}, "entry 2 (b): weight is nan"),
        ({"weight": 0}, {"weight": 0}, {}, "every weight is 0"),
        ({"weight": 1}, {"weight": 1}, {"temperature": 2}, "entry 1: has a weight, and the stream has a `temperature`"),
        ({"name": "b"}, {}, {}, "entry 2 (b): an earlier entry has the same name"),
        ({}, {"url": None}, {}, "entry 2 (b): needs a `url`"),
        ({}, {"tags": {"text": "a"}}, {}, "entry 2 (b): the dataset has a column 'text'"),
        ({}, {"tags": ["de"]}, {}, "entry 2 (b): tags must be"),
        ({}, {"split": "train+train"}, {}, "entry 2 (b): the split train is listed twice"),
        ({}, {"split": "dev"}, {}, "entry 2 (b): /"),
        ({}, {}, {"max_duration": 0.4}, "entry 2 (b): none of the 240 utterances"),
        ({}, {}, {"temperature": 0}, "temperature is 0"),
        ({}, {}, {"epoch_hours": -1}, "epoch_hours is -1"),
    ],
)
def test_a_wrong_entry_is_named(home, first, second, settings, message):
    with pytest.raises((UsageError, DataError), match=re.escape(message)):
        ShardStream([{"url": home / "calls"} | first, {"url": home / "books", "name": "b"} | second], **settings)


def test_a_repeated_dataset_points_to_weight(home):
    with pytest.raises(UsageError, match=r"entry 2: .*calls/train is listed twice.*`weight`"):
        ShardStream([home / "calls", f"{home}/calls/", home / "books"])


def test_a_source_keeps_its_place_through_plain_epochs_and_new_sources(home):
    calls, books, state, seen = {"url": home / "calls"}, {"url": home / "books"}, None, Counter()
    for entries, hours in ([calls], 0.004), ([calls], None), ([books, calls], 0.02), ([calls, books], 0.02):
        stream = ShardStream(entries, batch_size=20, epoch_hours=hours)
        if state:
            stream.load_state_dict(state)
        seen.update(key for name, key in rows(stream, "dataset", "id") if name == "calls")
        state = stream.state_dict()
    assert len(seen) == 180 and set(seen.values()) == {2, 3}

    with pytest.raises(UsageError, match="other data"):
        ShardStream([books]).load_state_dict(state)
