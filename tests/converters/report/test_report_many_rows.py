"""Splits of more rows than are read at one time, against plain Python."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from speechshards.converters import info
from speechshards.loaders.core.corpus import Omission
from support.corpora import read_shards


def made_up(rng, split, count, speakers, letters):
    for number in range(count):
        sound = rng.randrange(30_000)
        yield {
            "split": split,
            "id": f"{split}{number}",
            "speaker_id": rng.choice([None, *(f"s{rng.choice(speakers)}" for _ in range(5))]),
            "recording_id": rng.choice(speakers) * 3 + rng.randrange(3),
            "text": "".join(rng.choices(letters, k=rng.randrange(5))) if number % 50 else None,
            "sound": np.full(320 * (2 + sound % 5), sound, np.int16),
        }


@pytest.mark.slow
def test_every_figure_and_finding(dataset):
    rng = random.Random(0)
    given = [
        *made_up(rng, "train", 17_000, range(300), "aab 가😀"),
        *made_up(rng, "dev", 1000, range(280, 330), "aab "),
    ]
    given[-1]["text"] = "é"
    left_out = [
        Omission(f"x{n:05d}", rng.choice(["dev", "train"]), f"why {'abbccc'[n % 6]}" + "." * 99) for n in range(20_000)
    ]
    out = dataset(*given, *left_out, audio="wav")
    facts, stored = info(out).to_dict(), read_shards(out)
    train, dev = stored["train"], stored["dev"]
    for row in (rows := train + dev):
        row |= {"audio": row["audio"].tobytes(), "text": row["text"] or ""}

    for name, its_rows in stored.items():
        split, seconds = facts["splits"][name], [row["duration"] for row in its_rows]
        assert split["speakers"] == len({row["speaker_id"] for row in its_rows} - {None})
        assert split["characters"] == Counter("".join(row["text"] for row in its_rows))
        assert list(split["duration"].values()) == pytest.approx(np.percentile(seconds, [0, 5, 50, 95, 100]))

    expected = {}
    for kind, column in {"speakers": "speaker_id", "recordings": "recording_id", "audio": "audio"}.items():
        firsts = {row[column]: row["id"] for row in reversed(dev) if row[column] is not None}
        leaks = list(dict.fromkeys(firsts[row[column]] for row in train if row[column] in firsts))
        expected[f"shared_{kind}"] = leaks
    firsts = {row["audio"]: row["id"] for row in reversed(rows)}
    copies = [(row["id"], firsts[row["audio"]]) for row in rows]
    expected["duplicated_audio"] = [copy for copy, first in copies if copy != first and copy[0] == first[0]]
    excess = {
        row["id"]: len(row["text"]) + sum(a == b for a, b in pairwise(row["text"])) - len(row["audio"]) // 640
        for row in rows
    }
    expected["too_much_text"] = sorted((name for name in excess if excess[name] > 0), key=lambda name: -excess[name])
    expected["evaluation_only_characters"] = [given[-1]["id"]]
    expected["empty_text"] = [row["id"] for row in rows if not row["text"].strip()]
    found = {each["kind"]: (each["count"], [one["id"] for one in each["examples"]]) for each in facts["findings"]}
    assert found == {kind: (len(ids), ids[:3]) for kind, ids in expected.items()}

    reasons = Counter(each.reason for each in left_out)
    assert [(entry["reason"], entry["count"]) for entry in facts["left_out"]] == reasons.most_common()
    for entry in facts["left_out"]:
        lines = sorted((each.split, each.id) for each in left_out if each.reason == entry["reason"])
        assert entry["splits"] == Counter(split for split, _ in lines)
        assert entry["examples"] == [name for _, name in lines[:3]]
