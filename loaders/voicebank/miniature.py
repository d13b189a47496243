"""The 28-speaker and test sets, in DataShare's zips. The truth describes the noisy side."""

import numpy as np

from ..corpus import SENTENCES, Miniature, Truth, babble, encode
from .release import TEST, set_of

RATE = 48000
_SPEAKERS = {"train": ("p227", "p228", "p230", "p231"), "valid": ("p226", "p287"), "test": ("p232", "p257")}


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()

    def add(folder: str, name: str, data: bytes) -> None:
        corpus.archives.setdefault(f"{folder}.zip", {})[f"{folder}/{name}"] = data

    logs = corpus.archives["logfiles.zip"] = {}
    for split, speakers in _SPEAKERS.items():
        for utterance_id in (f"{speaker}_{number:03d}" for speaker in speakers for number in (1, 2, 3)):
            its_set, text = set_of(utterance_id[:4]), f"{str(rng.choice(SENTENCES)).capitalize()}."
            noise, snr = str(rng.choice(["bus", "cafe"])), 5 * int(rng.integers(4)) + 2.5 * (its_set == TEST)
            clean = babble(rng.uniform(1.2, 1.9), RATE, rng)
            noisy = (clean + rng.normal(0, clean.std() / 10 ** (snr / 20), len(clean))).astype(np.int16)
            add(f"clean_{its_set}_wav", f"{utterance_id}.wav", encode(clean, RATE, "wav"))
            add(f"noisy_{its_set}_wav", f"{utterance_id}.wav", encode(noisy, RATE, "wav"))
            add(f"{its_set}_txt", f"{utterance_id}.txt", f"{text}\n".encode())
            log = f"log_{its_set}.txt"
            logs[log] = logs.get(log, b"") + f"{utterance_id} {noise} {snr:e}\n".encode()
            corpus.truth[utterance_id] = Truth(split, RATE, noisy, text)
    return corpus
