"""The Opus in some shards, decoded from memory on every core: `decoder.py libopus|libsndfile OUT`. Prints x real time.

libopus gets packets that have been taken out of their pages beforehand.
"""

import io
import multiprocessing
import sys
import tarfile
import time
from pathlib import Path

import av  # noqa: F401  # so that no worker has to import it
import soundfile
from archives import CORES, RATE

from speechshards.loaders.core.audio import Form
from speechshards.loaders.core.audio.codecs import libopus, ogg
from speechshards.loaders.core.audio.recording import held


def by_libopus(first: int) -> int:
    return sum(len(block) for each in packets[first::CORES] for block in libopus.decode(each, Form(RATE)))


def by_libsndfile(first: int) -> int:
    return sum(len(soundfile.read(io.BytesIO(each), dtype="float32")[0]) for each in files[first::CORES])


files = []
for shard in Path(sys.argv[2]).glob("train/*.tar"):
    with tarfile.open(shard) as tar:
        files += [tar.extractfile(member).read() for member in tar if member.name.endswith(".opus")]
packets = [[packet for _, page in ogg.packets(held(each)) for packet in page][2:] for each in files]
with multiprocessing.get_context("fork").Pool(CORES) as pool:
    start = time.perf_counter()
    frames = sum(pool.map({"libopus": by_libopus, "libsndfile": by_libsndfile}[sys.argv[1]], range(CORES)))
    print(frames / RATE / (time.perf_counter() - start))
