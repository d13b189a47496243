"""All four splits, in AI Hub's zips. The lines are model-written, in the corpus's markup."""

import numpy as np

from ..corpus import Miniature, Truth, babble

_LINES = (
    "b/ 오늘 날씨 좋다.",
    "아/ 그거 (3개)/(세 개) 샀어?",
    "n/ 나+ 나도 갈래.",
    "(2시)/(두 시)에 보자. l/",
    "o/ 그* 그래, 맞아.",
    "(3.5)/(삼 점 오) 정도야.",
)
# Each split's archive, folder, first number and size.
_SPLITS = {
    "train": ("KsponSpeech_01", "KsponSpeech_01/KsponSpeech_0001", 1, 16),
    "dev": ("KsponSpeech_05", "KsponSpeech_05/KsponSpeech_0621", 620001, 4),
    "eval_clean": ("KsponSpeech_eval", "eval_clean", 1, 4),
    "eval_other": ("KsponSpeech_eval", "eval_other", 3001, 4),
}


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    scripts = corpus.archives["KsponSpeech_scripts.zip"] = {}
    for split, (archive, folder, first, count) in _SPLITS.items():
        members, listing = corpus.archives.setdefault(f"{archive}.zip", {}), ""
        for number in range(first, first + count):
            samples, line = babble(rng.uniform(0.9, 2.4), 16000, rng), str(rng.choice(_LINES))
            if split.startswith("eval"):
                utterance_id = f"KsponSpeech_E{number:05d}"
                members[f"{folder}/{utterance_id}.pcm"] = samples.tobytes() + b"\0"
                listing += f"{archive}/{folder}/{utterance_id}.pcm :: {line}\n"
            else:
                utterance_id = f"KsponSpeech_{number:06d}"
                members[f"{folder}/{utterance_id}.pcm"] = samples.tobytes()
                members[f"{folder}/{utterance_id}.txt"] = f"{line}\r\n".encode("cp949")
                listing += f"{folder}/{utterance_id}.pcm :: {line}\n"
            corpus.truth[utterance_id] = Truth(split, 16000, samples, line)
        scripts[f"{split}.trn"] = listing.encode()
    return corpus
