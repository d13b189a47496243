"""Four speakers' tars in one, where one recording has no text. The lines are model-written."""

import numpy as np

from ..corpus import Miniature, Truth, babble, encode, pack

_SPEAKERS = {"0002": "train", "0723": "train", "0724": "dev", "0764": "test"}
_LINES = ("今天 的 天气 很 好", "我们 坐 火车 去 海边", "他 买 了 一 件 \N{FULLWIDTH LATIN SMALL LETTER T} 恤")


def build(rng: np.random.Generator) -> Miniature:
    corpus, transcript = Miniature(), ""
    members = corpus.archives["data_aishell.tgz"] = {}
    for speaker, split in _SPEAKERS.items():
        recordings = {}
        for number, line in enumerate(_LINES, 121):
            utterance_id, samples = f"BAC009S{speaker}W{number:04d}", babble(rng.uniform(0.3, 0.6), 16000, rng)
            recordings[f"{split}/S{speaker}/{utterance_id}.wav"] = encode(samples, 16000, "wav")
            if utterance_id != "BAC009S0002W0121":
                corpus.truth[utterance_id] = Truth(split, 16000, samples, line)
                transcript += f"{utterance_id} {line}\n"
        members[f"data_aishell/wav/S{speaker}.tar.gz"] = pack("inner.tar.gz", recordings)
    members["data_aishell/transcript/aishell_transcript_v0.8.txt"] = transcript.encode()
    table = "".join(f"{speaker} {'FM'[int(speaker) % 2]}\n" for speaker in _SPEAKERS)
    corpus.archives["resource_aishell.tgz"] = {"resource_aishell/speaker.info": table.encode()}
    return corpus
