"""Five speakers, with the corpus's gaps: p280 has no second microphone, and p315 no text. The table is made up."""

import numpy as np

from ..corpus import SENTENCES, Miniature, Truth, babble, encode

RATE = 48000
_TABLE = """ID  AGE  GENDER  ACCENTS  REGION COMMENTS
p225  31  F    English    Southern  England
p226  44  M    Scottish    Fife
p280  27  F    Unknown   France (one microphone)
p315  52  M    American  New England (no text)
s5  36  F    British
"""


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    members = corpus.archives["VCTK-Corpus-0.92.zip"] = {"speaker-info.txt": _TABLE.encode()}
    for utterance_id in ("p225_001", "p225_002", "p226_001", "p280_001", "p315_001", "s5_001"):
        speaker, seconds = utterance_id[:-4], rng.uniform(0.2, 0.4)
        text = f"{str(rng.choice(SENTENCES)).capitalize()}."
        if speaker != "p315":
            members[f"txt/{speaker}/{utterance_id}.txt"] = f"{text}\n".encode()
        for microphone in "1" if speaker == "p280" else "12":
            samples, name = babble(seconds, RATE, rng), f"{utterance_id}_mic{microphone}.flac"
            members[f"wav48_silence_trimmed/{speaker}/{name}"] = encode(samples, RATE, "flac")
        if speaker not in ("p280", "p315"):
            corpus.truth[utterance_id] = Truth("train", RATE, samples, text)
    return corpus
