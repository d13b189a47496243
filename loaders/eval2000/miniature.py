"""A call of each kind. The lines are model-written, in the reference's markup."""

import numpy as np

from ..corpus import Miniature, Truth, call

_LINES = {
    "A": ("(%HESITATION) WE KEEP (TH-) THEM OUTSIDE", "(%HESITATION)"),
    "B": ("<B_ASIDE> PUT IT ((DOWN) <E_ASIDE> UH-HUH", "IGNORE_TIME_SEGMENT_IN_SCORING"),
}


def build(rng: np.random.Generator) -> Miniature:
    corpus, reference = Miniature(), ';; LABEL "O" "Overall" "All calls"\n'
    audio = corpus.archives["hub5e_00_LDC2002S09.tgz"] = {}
    for name in ("en_4156", "sw_4390"):
        audio[f"hub5e_00/english/{name}.sph"], samples = call(1.5, rng)
        for channel, (side, lines) in enumerate(_LINES.items()):
            for number, words in enumerate(lines):
                start = 70 * number + int(rng.integers(1, 10))  # in hundredths of a second
                end, gender = start + int(rng.integers(30, 60)), "FM"[channel]
                labels = f"O,{name[:2]},{gender},{name[:2]}-{gender}"
                reference += f"{name} {side} {name}_{side} {start / 100:.2f} {end / 100:.2f} <{labels}>  {words} \n"
                if not words.startswith("IGNORE"):
                    truth = Truth("test", 8000, samples[80 * start : 80 * end, channel], words)
                    corpus.truth[f"{name}-{side}_{start:06d}-{end:06d}"] = truth
    path = "2000_hub5_eng_eval_tr/reference/hub5e00.english.000405.stm"
    corpus.archives["2000_hub5_eng_eval_tr_LDC2002T43.tgz"] = {path: reference.encode()}
    return corpus
