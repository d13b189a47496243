"""Times one epoch, and prints a JSON line: `readers.py READER SHARDS [HTTP_URL]`.

Imports are free for all. The peers' clocks start at their first request for a batch; ours includes opening the index.
"""

import io
import json
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import soundfile
import torch
from archives import CORES, RATE
from torch.utils.data import DataLoader

Batches = Iterable[tuple[Any, Any]]  # padded audio, lengths
BATCH_SECONDS, BATCH_SIZE, SHUFFLE_BUFFER = 200, 24, 1000


def ours(mode: str, url: str) -> Callable[[], Batches]:
    import s3fs  # noqa: F401

    from speechshards.loaders import ShardStream
    from speechshards.loaders.core.storage.folder import open_folder

    splits, state = list(json.loads(open_folder(url).read("index.json"))["splits"]), None
    if mode == "resumed":
        earlier = ShardStream(url, splits, batch_seconds=BATCH_SECONDS)
        for _ in zip(range(len(earlier) * 9 // 10), earlier, strict=False):
            pass
        state = earlier.state_dict()
        earlier.close()

    def batches() -> Iterator[tuple[Any, Any]]:
        stream: Any = ShardStream(url, splits, batch_seconds=BATCH_SECONDS)
        if state:
            stream.load_state_dict(state)
        if mode in ("torch", "transform"):
            stream = stream.to_torch(num_workers=CORES, transform=dict if mode == "transform" else None)
        return ((batch["audio"], batch["lengths"]) for batch in stream)

    return batches


def pad(samples: list[dict[str, Any]]) -> tuple[Any, Any]:
    rows = [torch.from_numpy(soundfile.read(io.BytesIO(each["flac"]), dtype="float32")[0]) for each in samples]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), torch.tensor(list(map(len, rows)))


def by_webdataset(tars: list[str]) -> Batches:
    import webdataset

    samples = webdataset.WebDataset(tars, shardshuffle=len(tars)).shuffle(SHUFFLE_BUFFER)
    return DataLoader(samples, BATCH_SIZE, num_workers=CORES, collate_fn=pad)


def by_datasets(tars: list[str]) -> Batches:
    from datasets import Features, Value, load_dataset

    features = Features(flac=Value("binary"), txt=Value("string"))  # spares it torchcodec
    rows = load_dataset("webdataset", data_files=tars, features=features, split="train", streaming=True)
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


def time_epoch(batches: Callable[[], Batches]) -> dict[str, float]:
    start, first, samples, cells = time.perf_counter(), 0.0, 0, 0
    for audio, lengths in batches():
        first = first or time.perf_counter() - start
        samples, cells = samples + int(lengths.sum()), cells + audio.shape[0] * audio.shape[1]
    return {"rate": samples / RATE / (time.perf_counter() - start), "first": first, "padding": 1 - samples / cells}


if __name__ == "__main__":
    reader, shards, *served_at = sys.argv[1:]
    if reader in ("webdataset", "datasets", "lhotse"):
        multiprocessing.set_start_method("fork")  # their fastest
        root = served_at[0] if served_at else shards
        tars = [f"{root}/{path.relative_to(shards)}" for path in sorted(Path(shards).glob("*/*.tar"))]
        loader = by_lhotse(shards) if reader == "lhotse" else globals()[f"by_{reader}"](tars)
        print(json.dumps(time_epoch(lambda: loader)))
    else:
        print(json.dumps(time_epoch(ours(reader, shards))))
