"""Five clips. The lines are model-written; as in the corpus, a quotation can open in one and close in the next."""

import numpy as np

from ..corpus import Miniature, Truth, babble, encode

RATE = 22050
_LINES = (
    ('"The ferry left in 1890,', '"The ferry left in eighteen ninety,'),
    ('and never came back," said Mr. Müller.', 'and never came back," said Mister Müller.'),
    ('"We counted seven herons."', '"We counted seven herons."'),
    ("rain fell on the old roof;", "rain fell on the old roof;"),
    ("It's a long way by road.", "It's a long way by road."),
)


def build(rng: np.random.Generator) -> Miniature:
    corpus, table = Miniature(), ""
    members = corpus.archives["LJSpeech-1.1.tar.bz2"] = {}
    for number, (raw_text, text) in enumerate(_LINES, 1):
        utterance_id, samples = f"LJ001-{number:04d}", babble(rng.uniform(0.4, 0.8), RATE, rng)
        members[f"LJSpeech-1.1/wavs/{utterance_id}.wav"] = encode(samples, RATE, "wav")
        corpus.truth[utterance_id] = Truth("train", RATE, samples, raw_text)
        table += f"{utterance_id}|{raw_text}|{text}\n"
    members["LJSpeech-1.1/metadata.csv"] = table.encode()
    return corpus
