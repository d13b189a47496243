"""Times one epoch of a peer, and prints a JSON line: `peer_readers.py PEER FOLDER [URL]`. Its imports are not timed.

`URL` is where a store serves `FOLDER`. Each peer runs in its fastest way: a forked worker for each core, or threads.
"""

import io
import multiprocessing
import os
import sys
from pathlib import Path
from typing import Any

import soundfile
import torch
from archives import CORES
from epochs import BATCH_SECONDS, Batches, time_epoch
from torch.utils.data import DataLoader

BATCH_SIZE, SHUFFLE_BUFFER = 24, 1000
os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"


def pad(samples: list[dict[str, Any]]) -> tuple[Any, Any]:
    rows = [torch.from_numpy(soundfile.read(io.BytesIO(each["flac"]), dtype="float32")[0]) for each in samples]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), torch.tensor(list(map(len, rows)))


def tars(folder: str, url: str | None) -> list[str]:
    return [f"{url or folder}/{path.relative_to(folder)}" for path in sorted(Path(folder).glob("*/*.tar"))]


def by_webdataset(folder: str, url: str | None = None) -> Batches:
    import webdataset

    shards = tars(folder, url)
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(SHUFFLE_BUFFER)
    return DataLoader(samples, BATCH_SIZE, num_workers=CORES, collate_fn=pad)


def by_datasets(folder: str, url: str | None = None) -> Batches:
    from datasets import Features, Value, load_dataset

    features = Features(flac=Value("binary"), txt=Value("string"))  # spares it torchcodec
    rows = load_dataset("webdataset", data_files=tars(folder, url), features=features, split="train", streaming=True)
    return DataLoader(rows.shuffle(seed=0, buffer_size=SHUFFLE_BUFFER), BATCH_SIZE, num_workers=CORES, collate_fn=pad)


def by_lhotse(folder: str) -> Batches:
    from lhotse import CutSet, dataset, set_current_audio_backend

    set_current_audio_backend("LibsndfileBackend")

    class Collate:
        __getitem__ = staticmethod(dataset.collation.collate_audio)

    cuts = CutSet.from_shar(in_dir=folder, shuffle_shards=True, split_for_dataloading=True)
    buckets = {"num_buckets": 30, "buffer_size": 3000, "num_cuts_for_bins_estimate": 2000}
    sampler = dataset.DynamicBucketingSampler(cuts, max_duration=BATCH_SECONDS, shuffle=True, **buckets)
    batches = dataset.IterableDatasetWrapper(Collate(), sampler)
    return DataLoader(batches, None, num_workers=CORES, worker_init_fn=dataset.make_worker_init_fn(0, 1))


def by_mosaicml(folder: str) -> Batches:
    from streaming import StreamingDataset

    samples = StreamingDataset(local=folder, shuffle=True, batch_size=BATCH_SIZE)
    return DataLoader(samples, BATCH_SIZE, num_workers=CORES, collate_fn=pad)


def by_litdata(folder: str) -> Batches:
    from litdata import StreamingDataLoader, StreamingDataset

    samples = StreamingDataset(folder, shuffle=True)
    return StreamingDataLoader(samples, batch_size=BATCH_SIZE, num_workers=CORES, collate_fn=pad, backend="thread")


if __name__ == "__main__":
    multiprocessing.set_start_method("fork", force=True)
    loader = globals()[f"by_{sys.argv[1]}"](*sys.argv[2:])
    time_epoch(lambda: loader)
