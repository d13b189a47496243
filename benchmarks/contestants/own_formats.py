"""Copies the FLAC files and texts of our shards into a peer's own format: `own_formats.py PEER SHARDS OUT`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import webdataset
from archives import CORES

os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"


def samples(tar: str) -> Iterator[dict[str, Any]]:
    for sample in webdataset.WebDataset(tar, shardshuffle=False, workersplitter=None):
        yield {"flac": sample["flac"], "text": sample["txt"].decode()}


def for_mosaicml(tars: list[str], out: str) -> None:
    from streaming import MDSWriter

    with MDSWriter(out=out, columns={"flac": "bytes", "text": "str"}) as writer:
        for tar in tars:
            for sample in samples(tar):
                writer.write(sample)


def for_litdata(tars: list[str], out: str) -> None:
    from litdata import optimize

    os.environ.update(DATA_OPTIMIZER_CACHE_FOLDER=f"{out}.chunks", DATA_OPTIMIZER_DATA_CACHE_FOLDER=f"{out}.inputs")
    optimize(samples, tars, out, chunk_bytes="64MB", num_workers=CORES, start_method="fork")


if __name__ == "__main__":
    peer, shards, out = sys.argv[1:]
    {"mosaicml": for_mosaicml, "litdata": for_litdata}[peer](sorted(map(str, Path(shards).glob("*/*.tar"))), out)
