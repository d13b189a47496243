"""Lhotse's recipe for a stand-in, then its Shar export: `by_lhotse_recipe.py NAME DATA_DIR SCRATCH OUT`."""

import multiprocessing
import random
import sys
from pathlib import Path
from typing import Any

import lhotse
from archives import CORES, RATE, unpack
from lhotse import CutSet, recipes


def splits_of(name: str, top: Path) -> list[Any]:
    if name.startswith("tedlium"):
        talks = (each["cuts"] for each in recipes.prepare_tedlium(top, num_jobs=CORES).values())
        return [cuts.trim_to_supervisions(keep_overlapping=False) for cuts in talks]
    if name == "commonvoice":
        return [each["cuts"].resample(RATE) for each in recipes.prepare_commonvoice(top, num_jobs=CORES)["en"].values()]
    return [
        each["cuts"]
        for each in recipes.prepare_mls(top.parent, opus=name == "mls-opus", num_jobs=CORES)["polish"].values()
    ]


if __name__ == "__main__":
    multiprocessing.set_start_method("fork")  # its fastest
    name, (data_dir, scratch, out) = sys.argv[1], map(Path, sys.argv[2:])
    lhotse.set_current_audio_backend("LibsndfileBackend")  # its fastest for these files
    unpack(data_dir, scratch)
    cuts = [cut for split in splits_of(name, next(scratch.iterdir())) for cut in split]
    random.Random(0).shuffle(cuts)
    out.mkdir()
    CutSet(cuts).to_shar(out, {"recording": "flac"}, shard_size=len(cuts) // (4 * CORES) + 1, num_jobs=CORES)
