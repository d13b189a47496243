"""A Polish archive in FLAC. The lines are model-written."""

import numpy as np

from ..corpus import Miniature, Truth, babble, encode

_LINES = ("prom odpłynął przed świtem", "deszcz padał na stary dach", "czajnik był jeszcze ciepły")
_READERS = {"train": {"6892": "M", "1889": "F"}, "dev": {"7014": "M"}, "test": {"9098": "F"}}
_HANDLES = {
    "9hr": ("6892_8920_000000", "1889_8890_000001"),
    "1hr/0": ("6892_8920_000001",),
    "1hr/1": ("1889_8890_000002",),
}


def build(rng: np.random.Generator) -> Miniature:
    corpus, table = Miniature(), " SPEAKER   |   GENDER   | PARTITION  |  MINUTES   |  BOOK ID   |  TITLE  |  CHAPTER\n"
    members = corpus.archives["mls_polish.tar.gz"] = {}
    for split, readers in _READERS.items():
        transcript = ""
        for speaker, gender in readers.items():
            book = f"{speaker[1:]}0"
            table += f"{speaker:^11}|{gender:^12}|{split:^12}|    0.02    |{book:^12}| Baśnie | Rozdział | 1\n"
            for number, line in enumerate(_LINES):
                utterance_id, samples = f"{speaker}_{book}_{number:06d}", babble(rng.uniform(0.3, 0.6), 16000, rng)
                members[f"mls_polish/{split}/audio/{speaker}/{book}/{utterance_id}.flac"] = encode(
                    samples, 16000, "flac"
                )
                corpus.truth[utterance_id] = Truth(split, 16000, samples, line)
                transcript += f"{utterance_id}\t{line}\n"
        members[f"mls_polish/{split}/transcripts.txt"] = transcript.encode()
    for folder, ids in _HANDLES.items():
        members[f"mls_polish/train/limited_supervision/{folder}/handles.txt"] = "".join(
            f"{each}\n" for each in ids
        ).encode()
    members["mls_polish/metainfo.txt"] = table.encode()
    return corpus
