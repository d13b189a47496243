"""Four short talks, with the links that the archive has. The speakers and their lines are made up."""

import numpy as np

from ..corpus import Miniature, Truth, babble, sphere

RATE = 16000
_TOP = "TEDLIUM_release-3"
_TALKS = {"AdaFerry_2009": "train", "BoHeron_2014X": "train", "CyKettle_2010": "dev", "DiGarden_2010P": "test"}
_TRAINING_LINES = ("<unk> it 's a long way by road <unk>", "<unk>", "she didn 't bring a map")
_SCORED_LINES = ("we counted seven herons", "ignore_time_segment_in_scoring", "that 's the garden gate")


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature(links={f"{_TOP}/legacy/train/{kind}": f"../../data/{kind}" for kind in ("sph", "stm")})
    members = corpus.archives[f"{_TOP}.tgz"] = {}
    for talk, split in _TALKS.items():
        folder, labels = ("data", "<NA>") if split == "train" else (f"legacy/{split}", "<o,f0,female>")
        samples, transcript = babble(2, RATE, rng), ""
        for number, words in enumerate(_TRAINING_LINES if split == "train" else _SCORED_LINES):
            start = 60 * number + int(rng.integers(1, 10))  # in hundredths of a second
            end = start + int(rng.integers(30, 50))
            is_gap = words.startswith("ignore")
            transcript += f"{talk} 1 {'inter_segment_gap' if is_gap else talk} {start / 100} {end / 100} "
            transcript += f"{'<o,,unknown>' if is_gap else labels} {words}\n"
            if number != 1:
                corpus.truth[f"{talk}-{start:07d}-{end:07d}"] = Truth(
                    split, RATE, samples[160 * start : 160 * end], words
                )
        members[f"{_TOP}/{folder}/sph/{talk}.sph"] = sphere(samples, RATE, "pcm")
        members[f"{_TOP}/{folder}/stm/{talk}.stm"] = transcript.encode()
    return corpus
