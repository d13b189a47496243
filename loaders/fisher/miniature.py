"""Two short calls, compressed with shorten. The lines are model-written, and the table is made up."""

import numpy as np

from ..corpus import Miniature, Truth, call

_BLOCK = 200
_LINES = ("A: we watch t._v. [laughter] a lot", "B: [mn]", "A: (( oh yeah ))", "B: i gue- guess the u._s._a.'s big")
_HEADER = "CALL_ID,DATE_TIME,TOPICID,SIG_GRADE,CNV_GRADE"
_HEADER += "".join(f",{side}{column}" for side in "AB" for column in ("PIN", "SX.DL", "PHNUM", "PHSET", "PHTYP"))
_TABLE = f"""{_HEADER}
00001,20030101_120000,ENG07,4,4,2101,f.a,202555abc,4,3,7315,m.o,303555xyz,4,2
00002,20030102_130000,ENG12,4,3,7315,m.o,303555xyz,4,2,4410,f.a,no_ani,,
"""


def build(rng: np.random.Generator) -> Miniature:
    corpus = Miniature()
    audio = corpus.archives["fisher_eng_tr_sp_LDC2004S13.zip"] = {}
    texts = corpus.archives["fe_03_p1_tran_LDC2004T19.tgz"] = {
        "fe_03_p1_tran/doc/fe_03_p1_calldata.tbl": _TABLE.encode()
    }
    for name in ("fe_03_00001", "fe_03_00002"):
        (data, samples), transcript = call(2, rng), f"# {name}.sph\n# Transcribed at the LDC\n\n"
        for number, line in enumerate(_LINES, 1):
            start = 35 * number - int(rng.integers(1, 20))  # in hundredths of a second
            end = start + int(rng.integers(30, 50))
            transcript += f"{start / 100:.2f} {end / 100:.2f} {line} \n\n"
            if number in (1, 4):
                truth = Truth("train", 8000, samples[80 * start : 80 * end, "AB".index(line[0])], line[3:])
                corpus.truth[f"{name}-{line[0]}-{number:04d}"] = truth
        audio[f"fisher_eng_tr_sp_d1/audio/000/{name}.sph"] = _shortened(data)
        texts[f"fe_03_p1_tran/data/trans/000/{name}.txt"] = transcript.encode()
        texts[f"fe_03_p1_tran/data/bbn_orig/000/originals/{name}.txt"] = b"L: We watch TV a lot.\n"
    return corpus


def _shortened(sphere: bytes) -> bytes:
    """The plainest stream that the format allows: it predicts nothing, and spends nine bits on each sample."""

    def rice(value: int, width: int) -> str:
        return "0" * (value >> width) + f"{1 << width | value % (1 << width):b}"

    codes = np.frombuffer(sphere, np.uint8, offset=1024).astype(int)
    folded = np.where(codes < 128, 2 * (127 - codes) + 1, 2 * (255 - codes))  # by magnitude, with the sign last
    bits = "".join(rice(8, 2) + rice(value, 8) for value in (8, 2, _BLOCK, 0, 0, 0))  # mu-law, two channels
    for block in folded.reshape(-1, _BLOCK, 2).transpose(0, 2, 1).reshape(-1, _BLOCK).tolist():
        bits += rice(0, 2) + rice(7, 3) + "".join(rice(value, 8) for value in block)
    bits += rice(4, 2)  # the end
    bits += "0" * (-len(bits) % 32)
    header = sphere[:1024].replace(b"-s4 ulaw", b"-s27 ulaw,embedded-shorten-v2.00")[:1024]
    return header + b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)
