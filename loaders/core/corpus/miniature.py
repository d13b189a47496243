"""Miniature corpora in their real packing, for the demo and the tests. The audio is synthetic; no one speaks."""

import bz2
import gzip
import io
import tarfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import soundfile

from ..sources import module_of
from ..storage import Location, open_folder

# Model-written.
SENTENCES = (
    "the ferry left before dawn",
    "she didn't bring a map",
    "we counted seven herons",
    "rain fell on the old roof",
    "it's a long way by road",
    "he mended the garden gate",
    "the kettle was still warm",
    "they walked home at dusk",
)


class Truth(NamedTuple):
    """An utterance that a conversion must keep."""

    split: str | None  # None where the corpus defines none
    rate: int
    samples: np.ndarray
    raw_text: str


@dataclass
class Miniature:
    archives: dict[str, dict[str, bytes]] = field(default_factory=dict)  # the members of each, by name
    truth: dict[str, Truth] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # symbolic ones with their targets, for a corpus of one tar

    def write(self, folder: Location) -> None:
        for name, members in self.archives.items():
            open_folder(folder).write(name, pack(name, members, self.links))


def miniature(corpus: str, seed: int = 0) -> Miniature:
    return module_of(corpus, "miniature").build(np.random.default_rng(seed))


def babble(seconds: float, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A wavering voice that pulses like syllables, as 16-bit samples."""
    time = np.arange(round(seconds * rate)) / rate
    pitch = rng.uniform(100, 220) * (1 + 0.1 * np.sin(2 * np.pi * rng.uniform(1, 3) * time))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    voice = sum(np.sin(harmonic * phase) * rng.uniform(0.3, 1) / harmonic for harmonic in range(1, 9))
    syllables = np.sin(np.pi * rng.uniform(3, 5) * time) ** 2
    return (6000 * voice * syllables + rng.normal(0, 30, len(time))).astype(np.int16)


def sphere(samples: np.ndarray, rate: int = 8000, coding: str = "ulaw") -> bytes:
    """A NIST SPHERE file, whose coding is `ulaw` or `pcm`."""
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {samples[0].size}\nsample_count -i {len(samples)}\nsample_rate -i {rate}\n"
        + ("sample_n_bytes -i 2\nsample_byte_format -s2 10\n" if coding == "pcm" else "sample_n_bytes -i 1\n")
        + f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    data = io.BytesIO()
    soundfile.write(data, samples, rate, "PCM_16" if coding == "pcm" else "ULAW", "BIG", "RAW")
    return header.encode().ljust(1024) + data.getvalue()


def call(seconds: float, rng: np.random.Generator) -> tuple[bytes, np.ndarray]:
    """Two sides of a telephone call in a SPHERE file, and the samples that it holds."""
    data = sphere(np.stack([babble(seconds, 8000, rng) for _ in "AB"], axis=1))
    return data, soundfile.read(io.BytesIO(data), dtype="int16")[0]


def librivox_speakers(readers: Mapping[str, Mapping[str, str]]) -> bytes:
    """SPEAKERS.TXT, from each subset's speakers with their genders."""
    rows = (
        f"{speaker:<5}| {gender} | {subset:<17}| 0.10 | Reader {speaker}\n"
        for subset, genders in readers.items()
        for speaker, gender in genders.items()
    )
    return "".join((";ID  |SEX| SUBSET           |MINUTES| NAME\n", *rows)).encode()


def pack(name: str, members: dict[str, bytes], links: Mapping[str, str] | None = None) -> bytes:
    """A zip, or a tar that is plain or in gzip or bzip2, going by `name`. Equal members give equal bytes."""
    out = io.BytesIO()
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(out, "w") as archive:
            for path, data in members.items():
                archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED, 1)
        return out.getvalue()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for path, data in members.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
        for path, target in (links or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    if name.lower().endswith(".bz2"):
        return bz2.compress(out.getvalue(), 1)
    return out.getvalue() if name.lower().endswith(".tar") else gzip.compress(out.getvalue(), 1, mtime=0)
