from functools import partial

import pyarrow as pa
import pytest

from speechshards.converters import verify
from speechshards.loaders import DataError, UsageError
from support.corpora import run_cli, tree
from support.curating import annotate, column, convert


def speakers(out):
    return {
        path.parent.name: set(column(out, "speaker_id", path.parent.name).values())
        for path in out.glob("*/index.parquet")
    }


def test_no_speaker_is_in_two_splits_and_an_append_keeps_each_on_its_side(week, tmp_path):
    options = ["--holdout", "dev=10%", "--holdout", "test=0.0005h", "--by", "speaker_id"]
    told = run_cli("convert", "manifest", week(range(0, 200, 2)), out := tmp_path / "out", *options).stderr
    seconds, before = {name: split.seconds for name, split in verify(out, workers=1).splits.items()}, speakers(out)
    assert seconds["dev"] == pytest.approx(sum(seconds.values()) / 10, abs=0.15)
    assert seconds["test"] == pytest.approx(1.8, abs=0.15)
    assert f"{seconds['dev'] / sum(seconds.values()):.1%} (asked for: 10%)" in told
    index = convert("manifest", second := week(range(1, 300, 2), "second"), out, append=True).index
    after, seconds = speakers(out), {name: split.seconds for name, split in index.splits.items()}
    assert all(before[name] <= after[name] for name in before) and before["test"] == after["test"]
    assert sum(map(len, after.values())) == 75 and len(column(out, "id")) == 250
    assert seconds["dev"] == pytest.approx(sum(seconds.values()) / 10, abs=0.2)
    second.write_text(second.read_text() + "\n")
    assert convert("manifest", second, out, append=True).was_up_to_date


def test_a_growing_manifest_counts_each_utterance_once(week, tmp_path):
    convert("manifest", week(range(40)), out := tmp_path / "out", holdout="dev=0.0004h", by="speaker_id")
    before, done = speakers(out), convert("manifest", week(range(80)), out, append=True)
    dev, train = (done.index.splits[name].seconds for name in ("dev", "train"))
    assert speakers(out)["dev"] == before["dev"] and len(column(out, "id")) == 80
    assert f"{dev / (dev + train):.1%} (asked for" in "".join(done.account.summary())


def test_nothing_gets_a_held_out_value_or_id_into_another_split(week, tmp_path):
    convert("manifest", week(range(40)), out := tmp_path / "out", holdout="dev=20%", by="speaker_id")
    before, (key, speaker) = tree(out), min(column(out, "speaker_id", "dev").items())
    moved, renamed = week([int(key[1:])], "moved"), week([int(key[1:])], "renamed")
    moved.write_text(moved.read_text().replace(f",{speaker}", f",{min(speakers(out)['train'])}"))
    renamed.write_text(renamed.read_text().replace(key, "new"))
    with pytest.raises(DataError, match=f"dev has '{key}' with other speaker_id"):
        convert("manifest", moved, out, append=True)
    with pytest.raises(DataError, match=f"holds out the speaker_id '{speaker}' in dev, so extra cannot"):
        convert("manifest", renamed, out, append=True, options={"split": "extra"})
    with pytest.raises(DataError, match="holdouts go by it"):
        annotate(out, pa.table({"id": [min(column(out, "id", "train"))], "speaker_id": [speaker]}), overwrite=True)
    assert tree(out) == before
    convert("manifest", week(range(40, 120, 2), "extra"), out, append=True, options={"split": "extra"})
    convert("manifest", week(range(41, 120, 2), "later"), out, append=True)
    assert not speakers(out)["dev"] & (speakers(out)["extra"] | speakers(out)["train"])


@pytest.mark.slow
def test_a_copy_keeps_its_holdouts_apart(week, tmp_path):
    convert("manifest", week(range(0, 80, 2)), out := tmp_path / "out", holdout="dev=20%", by="speaker_id")
    convert("shards", out, tmp_path / "copy", where="id != 'u000'")
    convert("shards", tmp_path / "copy", copy := tmp_path / "again", holdout="test=10%")
    before, speaker = speakers(copy), min(speakers(copy)["dev"])
    convert("manifest", week(range(1, 120), "second"), copy, append=True)
    after = speakers(copy)
    assert before["dev"] < after["dev"] and not after["dev"] & (after["train"] | after["test"])
    assert sum(split.utterances for split in verify(copy, workers=1).splits.values()) == 119
    with pytest.raises(DataError, match="holdouts go by it"):
        annotate(copy, pa.table({"id": [min(column(copy, "id", "train"))], "speaker_id": [speaker]}), overwrite=True)
    (stray := week([200], "stray")).write_text(stray.read_text().replace("s50", min(after["train"])))
    with pytest.raises(DataError, match="in dev, so train cannot"):
        convert("manifest", stray, copy, append=True, options={"split": "dev"})


def test_a_column_of_numbers_with_any_name_parts_the_rows(tmp_path, week):
    lines = (f'{{"path": "{n}.wav", "text": "a", "Take no.": {n // 3}}}' for n in range(12))
    (manifest := week(range(12)).with_name("train.jsonl")).write_text("\n".join(lines))
    convert("manifest", manifest, out := tmp_path / "out", holdout="dev=25%", by="Take no.")
    dev, train = (list(column(out, "Take no.", name).values()) for name in ("dev", "train"))
    assert len(dev) == 3 and len(train) == 9 and not set(dev) & set(train)


def test_a_copy_follows_its_original(week, tmp_path):
    out, copy = tmp_path / "out", tmp_path / "copy"
    for name, numbers in ("a", range(0, 40, 2)), ("b", range(60)):
        convert("manifest", week(numbers, name), out, holdout="dev=20%", by="speaker_id", append=True)
        convert("shards", out, copy, append=True)
    assert speakers(copy) == speakers(out) and len(column(copy, "id")) == 60


def test_a_holdout_is_overwritten_along_with_its_split(corpora, tmp_path):
    again = partial(convert, "swb", corpora / "swb", tmp_path, split="train", overwrite=True)
    sizes = [again(holdout=f"extra={size}%").index.splits["extra"].seconds for size in (20, 50)]
    assert sizes[0] < sizes[1]


def test_the_choice_follows_the_seed(week, tmp_path):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        convert("manifest", week(range(40)), tmp_path / name, holdout={"dev": "25%"}, seed=seed)
    assert tree(tmp_path / "a") == tree(tmp_path / "b")
    assert column(tmp_path / "a", "id", "dev") != column(tmp_path / "c", "id", "dev")


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("swb", {"holdout": "dev=2%"}, UsageError, "has a split dev of its own"),
        ("librispeech", {"holdout": "dev=2%"}, UsageError, "Give --split"),
        ("swb", {"holdout": "extra=2"}, UsageError, "as in dev=2% or test=10h"),
        ("swb", {"by": "speaker_id"}, UsageError, "Add one"),
        ("swb", {"holdout": "extra=2%", "by": "speaker"}, UsageError, "Choose from: id, "),
        ("swb", {"holdout": "extra=10h"}, DataError, "leave a split empty"),
        ("ksponspeech", {"holdout": "extra=2%", "by": "speaker_id"}, DataError, "have no speaker_id"),
    ],
)
def test_what_cannot_be_held_out_is_refused(name, options, error, message, corpora, tmp_path):
    with pytest.raises(error, match=message):
        convert(name, corpora / name, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_holdout_keeps_its_shards_when_a_format_is_added(corpora, tmp_path):
    again = partial(convert, "swb", corpora / "swb", tmp_path, split="train", holdout="extra=20%")
    again()
    assert again(to="nemo").index.splits["extra"].formats == ["nemo", "webdataset"]
