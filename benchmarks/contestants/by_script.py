"""What a careful engineer writes without us: `by_script.py CORPUS DATA_DIR SCRATCH OUT`.

It unpacks, then writes shuffled shards on all cores with soundfile, soxr and webdataset. FLAC is copied. It keeps no
index or checksums, and leaves the text as it is.
"""

import io
import json
import random
import sys
from collections.abc import Iterator
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from archives import CORES, RATE, unpack, voicebank_pairs


class Row(NamedTuple):
    key: str
    text: str
    files: dict[str, Path]  # by member name
    cut: tuple[int, int, int] | None = None  # first frame, last frame, channel


def librispeech(root: Path) -> Iterator[Row]:
    for transcript in root.rglob("*.trans.txt"):
        for line in transcript.read_text().splitlines():
            key, _, text = line.partition(" ")
            yield Row(key, text, {"flac": transcript.parent / f"{key}.flac"})


def swb(root: Path) -> Iterator[Row]:
    calls = {path.stem[-4:]: path for path in root.rglob("*.sph")}
    for transcript in root.rglob("*-trans.text"):
        for line in transcript.read_text().splitlines():
            key, start, end, text = line.strip().split(maxsplit=3)
            if text != "[silence]" and key[2:6] in calls:
                cut = round(8000 * float(start)), round(8000 * float(end)), int(key[6] == "B")
                yield Row(key, text, {"flac": calls[key[2:6]]}, cut)


def ksponspeech(root: Path) -> Iterator[Row]:
    for transcript in root.glob("*.trn"):
        for line in transcript.read_text("utf-8").splitlines():
            name, _, text = line.partition(" :: ")
            path = root / name.removeprefix("KsponSpeech_eval/")
            yield Row(path.stem, text, {"flac": path})


def voicebank(root: Path) -> Iterator[Row]:
    for noisy, clean, text in voicebank_pairs(root):
        yield Row(noisy.stem, text.strip(), {"flac": noisy, "clean.flac": clean})


open_call = lru_cache(maxsize=32)(soundfile.SoundFile)


def to_flac(path: Path, cut: tuple[int, int, int] | None) -> tuple[bytes, float]:
    if path.suffix == ".flac":
        data = path.read_bytes()
        return data, soundfile.info(io.BytesIO(data)).duration
    if cut:
        call = open_call(path)
        call.seek(cut[0])
        samples, rate = call.read(cut[1] - cut[0], dtype="int16")[:, cut[2]], call.samplerate
    elif path.suffix == ".pcm":
        samples, rate = np.fromfile(path, "<i2"), RATE
    else:
        samples, rate = soundfile.read(path, dtype="int16")
    out = io.BytesIO()
    soundfile.write(out, samples if rate == RATE else soxr.resample(samples, rate, RATE), RATE, format="FLAC")
    return out.getvalue(), len(samples) / rate


def write_shard(path: Path, rows: list[Row]) -> None:
    from webdataset.writer import TarWriter

    with TarWriter(str(path), encoder=False) as shard:
        for row in rows:
            sample: dict[str, str | bytes] = {"__key__": row.key, "txt": row.text.encode()}
            for member, file in row.files.items():
                sample[member], duration = to_flac(file, row.cut)
            shard.write(sample | {"json": json.dumps({"duration": duration}).encode()})


if __name__ == "__main__":
    corpus, (data_dir, scratch, out) = sys.argv[1], map(Path, sys.argv[2:])
    unpack(data_dir, scratch)
    rows = sorted({each.__name__: each for each in (librispeech, swb, ksponspeech, voicebank)}[corpus](scratch))
    random.Random(0).shuffle(rows)
    out.mkdir()
    shards = 4 * CORES
    with get_context("fork").Pool(CORES) as pool:
        pool.starmap(write_shard, [(out / f"{n}.tar", rows[n::shards]) for n in range(shards)], chunksize=1)
