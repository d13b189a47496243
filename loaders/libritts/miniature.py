"""Two subsets of a LibriTTS that never was. The lines are model-written."""

import numpy as np

from ..corpus import Miniature, Truth, babble, encode, librivox_speakers, split_name

RATE = 24000
_READERS = {"train-clean-100": {"19": "F", "26": "M"}, "dev-clean": {"84": "F"}}
_LINES = (('"Come in, Dr. Hale!', '"Come in, Doctor Hale!'), ('We have 2 rooms."', 'We have two rooms."'))


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    for subset, readers in _READERS.items():
        members = corpus.archives[f"{subset}.tar.gz"] = {"LibriTTS/SPEAKERS.txt": librivox_speakers(_READERS)}
        for speaker in readers:
            stem, rows, book = f"LibriTTS/{subset}/{speaker}/{speaker}7/{speaker}_{speaker}7", "", ""
            for number, (raw_text, text) in enumerate(_LINES):
                path, samples = f"{stem}_000003_{number:06d}", babble(rng.uniform(0.3, 0.6), RATE, rng)
                members[f"{path}.wav"] = encode(samples, RATE, "wav")
                members[f"{path}.original.txt"], members[f"{path}.normalized.txt"] = raw_text.encode(), text.encode()
                utterance_id = path.rpartition("/")[2]
                corpus.truth[utterance_id] = Truth(split_name(subset), RATE, samples, raw_text)
                rows += f"{utterance_id}\t{raw_text}\t{text}\n"
                book += f"{utterance_id}\t{raw_text}\t{text}\ttrue\t{number}.5\t{number + 1}.25\t1{number}.75\n"
            book += f"{speaker}_{speaker}7_000004_000000\tNot kept.\tNot kept.\tfalse\tnan\tnan\tnan\n"
            members[f"{stem}.trans.tsv"], members[f"{stem}.book.tsv"] = rows.encode(), book.encode()
    return corpus
