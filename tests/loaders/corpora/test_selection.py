"""Splits, limits and durations."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from speechshards.converters import convert
from speechshards.loaders import DataError, UsageError
from speechshards.loaders.corpus import Options
from support.copies import EVERY_CORPUS
from support.corpora import CORPORA, read_shards, tree

TEST_SET = {"clean_testset_wav.zip", "noisy_testset_wav.zip", "testset_txt.zip", "logfiles.zip"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "split", "needed"),
    [
        ("librispeech", "dev-clean", {"dev-clean.tar.gz"}),
        ("librispeech", "train.clean.100", {"train-clean-100.tar.gz"}),
        ("ksponspeech", "dev", {"KsponSpeech_05.zip", "KsponSpeech_scripts.zip"}),
        ("ksponspeech", "eval-other", {"KsponSpeech_eval.zip", "KsponSpeech_scripts.zip"}),
        ("libritts", "dev-clean", {"dev-clean.tar.gz"}),
        ("voicebank", "test", TEST_SET),
        ("voicebank", "valid", {name.replace("testset", "trainset_28spk") for name in TEST_SET}),
    ],
)
def test_a_split_touches_only_its_archives(copy_of, corpus, split, needed):
    copy = copy_of(corpus).packed()
    copy.put(dict.fromkeys(copy.archives.keys() - needed, b"damage, if it were opened")).convert(split=split)
    name = split.replace("-", "_").replace(".", "_")
    assert copy.rows.keys() == {key for key, truth in copy.truth.items() if truth.split == name}


@pytest.mark.slow
@pytest.mark.parametrize("corpus", EVERY_CORPUS)
def test_split_by_split_gives_the_same_bytes(published, tmp_path, corpus):
    for split in sorted(published(corpus).result.index.splits, reverse=True):
        convert(corpus, published(corpus).data, tmp_path, split=split, workers=1, progress=False)
    assert tree(tmp_path) == published(corpus).output


def test_a_split_that_is_absent_or_unknown(librispeech):
    assert "No utterances of test_other" in librispeech.packed().refusal(DataError, split=["dev-clean", "test-other"])
    assert "Choose from: train_clean_100" in librispeech.refusal(UsageError, split="dev")


@pytest.mark.parametrize("corpus", CORPORA)
def test_limit_keeps_the_first_by_id(copy_of, shards, corpus):
    copy, whole = copy_of(corpus).packed().convert(limit=3), read_shards(shards / corpus)
    assert copy.rows.keys() == {name for rows in whole.values() for name in sorted(row["id"] for row in rows)[:3]}
    assert Counter(copy.reasons.values())["over the limit"] == len(copy.truth) - len(copy.rows)


@pytest.mark.parametrize("limit", ["train:2, eval-clean:1", {"train": 2, "eval_clean": 1}])
def test_a_limit_for_each_split(kspon, limit):
    counts = Counter(row["split"] for row in kspon.packed().convert(limit=limit).rows.values())
    assert counts == {"train": 2, "dev": 4, "eval_clean": 1, "eval_other": 4}


@pytest.mark.parametrize("corpus", CORPORA)
def test_duration_bounds_are_inclusive(copy_of, shards, corpus):
    durations = {row["id"]: row["duration"] for rows in read_shards(shards / corpus).values() for row in rows}
    order = sorted(durations, key=durations.get)
    copy = copy_of(corpus).packed().convert(min_duration=durations[order[3]], max_duration=str(durations[order[-3]]))
    assert copy.rows.keys() == set(order[3:-2])
    reasons = [copy.reasons[name] for name in order[:3] + order[-2:]]
    assert reasons == ["shorter than min_duration"] * 3 + ["longer than max_duration"] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"limit": 0}, "limit=0 is not valid"),
        ({"limit": "valid:5"}, "no split 'valid'"),
        ({"min_duration": "1,5"}, "seconds, such as"),
        ({"max_duration": "nan"}, "seconds, such as"),
        ({"min_duration": 3, "max_duration": 2}, "nothing would be kept"),
        ({"sampling_rate": "16k"}, "a rate in Hz"),
        ({"tags": "maybe"}, "true or false"),
        ({"splits": "random"}, "one of conversation, speaker"),
        ({"case": "upper"}, "no option 'case'"),
    ],
)
def test_bad_options(swb, options, words):
    assert words in swb.refusal(UsageError, **options)


@dataclass(frozen=True)
class OwnOptions(Options):
    take: Literal[1, 2] = 1
    rooms: tuple[str, ...] = ()
    count: None | int = None  # noqa: RUF036
    folder: str | None = None


def test_the_options_that_an_author_declares():
    parsed = OwnOptions.parse({"take": "2", "rooms": "hall, den", "count": np.int64(3), "folder": Path("a")})
    assert (parsed.take, parsed.rooms, parsed.count, parsed.folder) == (2, ("hall", "den"), 3, "a")
    with pytest.raises(UsageError, match="a whole number"):
        OwnOptions.parse({"count": 2.7})
