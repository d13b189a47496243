import json
from dataclasses import asdict

import numpy as np
import pytest

from speechshards.loaders.core.format.index import Index
from speechshards.loaders.corpus import open_folder
from support.consumers import READERS
from support.corpora import CORPORA, read_shards
from support.material import EVERY_FORMAT, IN_SHARDS, export

PATTERNS = {
    "deepspeech": ["*-{hyphens}.csv", "{split}.csv"],
    "speechbrain-csv": ["{split}.csv"],
    "speechbrain-json": ["{split}.json"],
    "nemo": ["{split}.json", "{split}/tarred_audio_manifest.json"],
    "lhotse": ["*_cuts_{split}.jsonl.gz", "*_supervisions_{split}.jsonl.gz", "*_recordings_{split}.jsonl.gz"],
    "kaldi": ["{split}"],
    "fairseq": ["{split}.tsv"],
    "audiofolder": ["{split}"],
}


def assert_round_trip(out, name, split, scratch):
    """Importing each manifest gives what the format's consumer gets from it, and the licence."""
    heard = READERS[name](out, split)
    patterns = (pattern.format(split=split, hyphens=split.replace("_", "-")) for pattern in PATTERNS[name])
    manifests = [path for pattern in patterns for path in (out / name).glob(pattern)]
    about = json.loads((out / "index.json").read_text())["about"]
    assert manifests
    for number, manifest in enumerate(manifests):
        back = scratch / f"{split}-{number}"
        index = export("manifest", manifest, back, audio="wav", license=about["license"]).index
        assert asdict(index.about) == about
        rows = {row["id"]: row for row in read_shards(back)[split]}
        if name == "fairseq" and out.name == "awkward":  # in our shards, the index knows the id behind a key
            rows = {row["key"]: row for row in rows.values()}
        assert rows.keys() == heard.keys()
        for key, row in rows.items():
            assert row["text"] == heard[key].text
            assert np.array_equal(row["audio"], heard[key].samples)
            if heard[key].clean is not None and manifest == manifests[0]:
                assert np.array_equal(row["clean_audio"], heard[key].clean)


@pytest.mark.parametrize("corpus", [*CORPORA, "awkward"])
@pytest.mark.parametrize(("name", "in_place"), [*((n, False) for n in EVERY_FORMAT), *((n, True) for n in IN_SHARDS)])
def test_an_export_imports_as_it_was(name, in_place, corpus, exported, tmp_path):
    out = exported / "in-place" / corpus if in_place else exported / corpus
    assert_round_trip(out, name, list(Index.read(open_folder(out)).splits)[-1], tmp_path)


@pytest.mark.parametrize("name", ["speechbrain-csv", "speechbrain-json", "nemo", "lhotse", "fairseq"])
def test_an_export_over_source_files_imports_as_it_was(name, unpacked, tmp_path):
    export("librispeech", unpacked, tmp_path / "out", to=name, in_place=True)
    assert_round_trip(tmp_path / "out", name, "dev_clean", tmp_path)


@pytest.mark.parametrize("name", ["kaldi", "audiofolder"])
def test_a_folder_of_splits_imports_whole(name, exported, shards, tmp_path):
    index = export("manifest", exported / "voicebank" / name, tmp_path).index
    counts = {split: len(rows) for split, rows in read_shards(shards / "voicebank").items()}
    assert {split: each.utterances for split, each in index.splits.items()} == counts


def test_shards_export_as_their_corpus_does(exported, shards, tmp_path):
    export("shards", shards / "swb", tmp_path, to=["deepspeech", "audiofolder"])
    for name in (
        "deepspeech/swb-train.csv",
        "deepspeech/speechshards-license.json",
        "audiofolder/dev/metadata.parquet",
    ):
        assert (tmp_path / name).read_bytes() == (exported / "swb" / name).read_bytes()
