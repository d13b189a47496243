"""Two languages in Google's archives, with quiet audio in floats. The sentences are model-written."""

import struct

import numpy as np

from ..corpus import Miniature, Truth, babble

_SENTENCES = {
    "en_us": ('"The ferry left at 5," she said.', "the ferry left at 5 she said"),
    "ko_kr": ("배는 새벽에 떠났다.", "배는 새벽에 떠났다"),
}
_READERS = {"train": ("FEMALE", "MALE"), "dev": ("OTHER",), "test": ("MALE",)}


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    for language, (raw_text, text) in _SENTENCES.items():
        members = corpus.archives[f"{language}.tar.gz"] = {}
        for sentence_id, (split, genders) in enumerate(_READERS.items()):
            table, characters = "", " ".join(text.replace(" ", "|")) + " |"
            for gender in genders:
                utterance_id, samples = str(rng.integers(1 << 63)), babble(rng.uniform(0.3, 0.5), 16000, rng) // 8
                members[f"{language}/audio/{split}/{utterance_id}.wav"] = _float_wav(samples)
                corpus.truth[utterance_id] = Truth(split, 16000, samples, raw_text)
                cells = sentence_id, f"{utterance_id}.wav", raw_text, text, characters, len(samples), gender
                table += "\t".join(map(str, cells)) + "\n"
            members[f"{language}/{split}.tsv"] = table.encode()
    return corpus


def _float_wav(samples: np.ndarray) -> bytes:
    """libsndfile would put the time of day into it."""
    data = (samples / 32768).astype("<f4").tobytes()
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, 1, 16000, 64000, 4, 32)
    return (
        struct.pack("<4sI4s", b"RIFF", 36 + len(data), b"WAVE") + form + struct.pack("<4sI", b"data", len(data)) + data
    )
