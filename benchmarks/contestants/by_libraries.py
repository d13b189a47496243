"""The floor for a conversion: `by_libraries.py swb|voicebank|clips DATA_DIR`.

It inflates or decodes, resamples and encodes on all cores, with our libraries. It checks and writes nothing.
"""

import io
import os
import struct
import sys
import tarfile
import zipfile
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import deflate
import numpy as np
import soundfile
import soxr
from archives import CORES, RATE
from isal import igzip

CODES = io.BytesIO(bytes(range(256)))
MU_LAW, _ = soundfile.read(CODES, dtype="int16", samplerate=8000, channels=1, format="RAW", subtype="ULAW")


class Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # or it seeks after each write


def encode(samples: np.ndarray, rate: int) -> None:
    floats = soxr.resample(samples.astype(np.float32, copy=False), rate, RATE)
    with Sound(io.BytesIO(), "w", RATE, 1, "PCM_16", format="FLAC") as file:
        file.buffer_write(np.rint(floats, out=floats).clip(-32768, 32767, out=floats).astype(np.int16), "int16")


def members(archive: Path, suffix: str) -> Iterator[tuple[str, bytes]]:
    with igzip.open(archive) as stream, tarfile.TarFile(fileobj=stream) as tar:
        yield from ((Path(each.name).name, stream.read(each.size)) for each in tar if each.name.endswith(suffix))


def swb(data_dir: Path) -> None:
    """One tar has one reader, so threads do the rest."""
    cuts = defaultdict(list)
    for name, text in members(data_dir / "switchboard_word_alignments.tar.gz", "-trans.text"):
        for _, start, end, *words in map(str.split, text.decode().splitlines()):
            if words != ["[silence]"]:
                cuts[name[2:6]].append((round(8000 * float(start)), round(8000 * float(end)), int(name[6] == "B")))

    def cut(call: tuple[str, bytes]) -> None:
        codes = np.frombuffer(call[1], np.uint8, offset=1024).reshape(-1, 2)
        for first, last, channel in cuts[call[0][3:7]]:
            encode(MU_LAW.take(codes[first:last, channel], mode="wrap"), 8000)

    with ThreadPoolExecutor(CORES) as pool:
        deque(pool.map(cut, members(data_dir / "swb1_LDC97S62.tgz", ".sph"), buffersize=2 * CORES), 0)


def unzip(descriptor: int, offset: int, packed_size: int, size: int) -> None:
    block = memoryview(os.pread(descriptor, 1024 + packed_size, offset))
    data = deflate.deflate_decompress(block[30 + sum(struct.unpack_from("<HH", block, 26)) :][:packed_size], size)
    encode(np.frombuffer(data, "<i2", offset=44), 48000)


def voicebank(data_dir: Path) -> None:
    files = [
        (descriptor, each.header_offset, each.compress_size, each.file_size)
        for archive in data_dir.glob("*_wav.zip")
        for descriptor in [os.open(archive, os.O_RDONLY)]
        for each in zipfile.ZipFile(archive).infolist()
        if each.filename.endswith(".wav")
    ]
    with get_context("fork").Pool(CORES) as pool:
        pool.starmap(unzip, files, chunksize=32)


def decode(path: Path) -> None:
    import av

    frames = av.CodecContext.create("mp3float", "r").decode(av.Packet(path.read_bytes()))
    encode(np.frombuffer(b"".join([frame.planes[0] for frame in frames]), np.float32) * 32768, 48000)


def clips(data_dir: Path) -> None:
    with get_context("fork").Pool(CORES) as pool:
        pool.map(decode, data_dir.glob("*.mp3"), chunksize=32)


if __name__ == "__main__":
    np.empty(31 << 20, np.uint8)  # after this, glibc keeps freed memory
    {"swb": swb, "voicebank": voicebank, "clips": clips}[sys.argv[1]](Path(sys.argv[2]))
