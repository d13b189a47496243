"""Six short calls, which fall in all three default splits. The lines are model-written, in the ISIP markup."""

import numpy as np

from ..corpus import Miniature, Truth, call

RATE = 8000
_CALLS = ("2001", "2003", "2005", "2007", "4019", "4548")
_LINES = (
    "well i gu[ess]- guess so",
    "[laughter-yeah] me too [laughter]",
    "we keep them_1 outside",
    "uh-huh [noise] that's right",
    "it's a [bidness/business] trip",
    "{alrighty} then",
    "-[o]kay let me think",
)


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    audio = corpus.archives["swb1_LDC97S62.tgz"] = {}
    texts = corpus.archives["switchboard_word_alignments.tar.gz"] = {}
    for disc, name in enumerate(_CALLS):
        data, decoded = call(9, rng)
        audio[f"swb1_d{disc % 4 + 1}/data/sw0{name}.sph"] = data
        for channel, side in enumerate(f"sw{name}{letter}-ms98-a" for letter in "AB"):
            spoken = [str(line) for line in rng.choice(_LINES, 3)]
            lines = ["[silence]", *spoken[:2], "[vocalized-noise]", spoken[2], "[silence]"]
            edges = [0, *(round(edge + rng.uniform(-0.2, 0.2), 6) for edge in (0.5, 2.5, 4.4, 5.2, 8)), 9]
            transcript = words = ""
            for number, (line, start, end) in enumerate(zip(lines, edges, edges[1:], strict=False), 1):
                utterance_id = f"{side}-{number:04d}"
                transcript += f"{utterance_id} {start:.6f} {end:.6f} {line}\n"
                times = np.linspace(start, end, len(line.split()) + 1)
                for word, first, last in zip(line.split(), times, times[1:], strict=False):
                    words += f"{utterance_id} {first:.6f} {last:.6f} {word}\n"
                if line in spoken:
                    samples = decoded[round(start * RATE) : round(end * RATE), channel]
                    corpus.truth[utterance_id] = Truth(None, RATE, samples, line)
            folder = f"swb_ms98_transcriptions/{name[:2]}/{name}"
            texts[f"{folder}/{side}-trans.text"] = transcript.encode()
            texts[f"{folder}/{side}-word.text"] = words.encode()
    return corpus
