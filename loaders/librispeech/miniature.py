"""Two subsets of a LibriSpeech that never was."""

import numpy as np

from ..corpus import SENTENCES, Miniature, Truth, babble, encode, librivox_speakers, split_name

_READERS = {"train-clean-100": {"19": "F", "26": "M", "103": "F", "118": "M"}, "dev-clean": {"84": "F", "174": "M"}}


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    for subset, readers in _READERS.items():
        members = corpus.archives[f"{subset}.tar.gz"] = {"LibriSpeech/SPEAKERS.TXT": librivox_speakers(_READERS)}
        for speaker in readers:
            chapter, transcript = f"{speaker}0{speaker[0]}", ""
            folder = f"LibriSpeech/{subset}/{speaker}/{chapter}"
            for number in range(5):
                utterance_id, text = f"{speaker}-{chapter}-{number:04d}", str(rng.choice(SENTENCES)).upper()
                samples = babble(rng.uniform(1.2, 2.6), 16000, rng)
                members[f"{folder}/{utterance_id}.flac"] = encode(samples, 16000, "flac")
                corpus.truth[utterance_id] = Truth(split_name(subset), 16000, samples, text)
                transcript += f"{utterance_id} {text}\n"
            members[f"{folder}/{speaker}-{chapter}.trans.txt"] = transcript.encode()
    return corpus
