import subprocess
import sys

import numpy as np

from speechshards.converters import verify
from speechshards.loaders import ShardStream
from support.corpora import ROOT, read_shards


def test_the_repository_holds_the_kept_utterances_and_their_licence(hub, corpora, shards, tmp_path):
    command = [sys.executable, ROOT / "examples/filter_and_push.py", "swb", corpora / "swb", tmp_path, "tester/swb"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    whole = read_shards(shards / "swb")
    rows = (row for row in whole["train"] if row["text"].count(" ") > 1)
    kept = {row["id"]: row for row in rows if len(row["text"]) / 25 <= row["duration"] <= 20}
    assert 0 < len(kept) < len(whole["train"])
    assert (
        result.stdout == f"train: kept {len(kept)} of {len(whole['train'])} utterances\n{hub.url}/datasets/tester/swb\n"
    )
    index = verify("hf://datasets/tester/swb", workers=1)
    assert hub.repos["tester/swb"].private and index.about.restricted
    assert index.splits["test"].utterances == len(whole["test"])
    for batch in ShardStream("hf://datasets/tester/swb", "train", batch_size=1):
        np.testing.assert_array_equal(batch["audio"][0] * 32768, kept.pop(batch["id"][0])["audio"])
    assert not kept
