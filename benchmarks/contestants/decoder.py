"""The Opus in some shards, decoded from memory by libsndfile on every core: `decoder.py OUT`. Prints x real time."""

import io
import multiprocessing
import sys
import tarfile
import time
from pathlib import Path

import soundfile
from archives import CORES


def decode(first: int) -> float:
    return sum(
        len(samples) / rate
        for samples, rate in (soundfile.read(io.BytesIO(each), dtype="float32") for each in files[first::CORES])
    )


files = []
for shard in Path(sys.argv[1]).glob("train/*.tar"):
    with tarfile.open(shard) as tar:
        files += [tar.extractfile(member).read() for member in tar if member.name.endswith(".opus")]
with multiprocessing.get_context("fork").Pool(CORES) as pool:
    start = time.perf_counter()
    print(sum(pool.map(decode, range(CORES))) / (time.perf_counter() - start))
