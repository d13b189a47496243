"""Lhotse's own recipe, then its Shar export, on all cores: `by_lhotse.py CORPUS DATA_DIR SCRATCH OUT`."""

import csv
import multiprocessing
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lhotse
from archives import CORES, RATE, unpack, voicebank_pairs
from lhotse import CutSet, Recording, SupervisionSegment, recipes


def cuts_of(corpus: str, root: Path) -> Iterator[Any]:
    if corpus == "clips":  # `root` is a CSV file
        with multiprocessing.Pool(CORES) as pool:
            rows = list(csv.DictReader(root.read_text().splitlines()))
            recordings = pool.map(Recording.from_file, [root.parent / row["path"] for row in rows])
        for row, recording in zip(rows, recordings, strict=True):
            cut = recording.resample(RATE).to_cut()
            cut.supervisions.append(SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=row["text"]))
            yield cut
    elif corpus == "swb":
        manifests = recipes.prepare_switchboard(root, root / "swb_ms98_transcriptions", absolute_paths=True)
        calls = manifests["all"]["cuts"]
        yield from calls.trim_to_supervisions(keep_overlapping=False, keep_all_channels=False).resample(RATE)
    elif corpus == "voicebank":  # it has no recipe
        for noisy, clean, text in voicebank_pairs(root):
            cut = Recording.from_file(noisy).resample(RATE).to_cut()
            cut.clean = Recording.from_file(clean).resample(RATE)
            cut.supervisions.append(SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=text))
            yield cut
    else:
        folder = root / "LibriSpeech" if corpus == "librispeech" else root
        for manifests in getattr(recipes, f"prepare_{corpus}")(folder, num_jobs=CORES).values():
            yield from manifests["cuts"]


if __name__ == "__main__":
    multiprocessing.set_start_method("fork")  # its fastest
    corpus, (data_dir, scratch, out) = sys.argv[1], map(Path, sys.argv[2:])
    lhotse.set_current_audio_backend("LibsndfileBackend")  # its fastest for these files
    if corpus != "clips":
        unpack(data_dir, scratch)
    cuts = list(cuts_of(corpus, data_dir if corpus == "clips" else scratch))
    random.Random(0).shuffle(cuts)
    out.mkdir()
    fields = dict.fromkeys(["recording", "clean"] if corpus == "voicebank" else ["recording"], "flac")
    CutSet(cuts).to_shar(out, fields, shard_size=len(cuts) // (4 * CORES) + 1, num_jobs=CORES)
