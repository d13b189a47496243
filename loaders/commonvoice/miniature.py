"""A Welsh archive of a recent release, with the clips before the tables. The sentences are model-written."""

import hashlib
import io

import numpy as np
import soundfile

from ..corpus import Miniature, Truth, babble

RELEASE = "cv-corpus-21.0-2025-03-14"
HEADER = (
    "client_id path sentence_id sentence sentence_domain up_votes down_votes age gender accents variant locale segment"
)
# Each clip's split, sampling rate, speaker's gender and sentence. The one without a rate is empty.
_CLIPS = (
    ("train", 32000, "female_feminine", "\"Mae hi'n bwrw glaw heddiw."),
    ("train", 48000, "female_feminine", "Aeth y cwch cyn y wawr."),
    ("train", 44100, "male_masculine", 'Dywedodd ""bore da"" wrthyf.'),
    ("train", 0, "", "Does dim sain yma."),
    ("dev", 32000, "", "Roedd y tegell yn dal yn gynnes."),
    ("test", 48000, "non-binary", "Ble mae'r orsaf?"),
    ("validated", 32000, "female_feminine", "Aeth y cwch cyn y wawr."),
    ("other", 32000, "", "Mae'r ffordd yn hir."),
    ("invalidated", 32000, "", "Saith crëyr glas."),
)


def build(rng: np.random.Generator) -> Miniature:
    corpus, tables = Miniature(), {split: [HEADER.split()] for split, *_ in _CLIPS}
    members = corpus.archives[f"{RELEASE}-cy.tar.gz"] = {}
    for number, (split, rate, gender, sentence) in enumerate(_CLIPS, 41000001):
        utterance_id, samples = f"common_voice_cy_{number}", babble(rng.uniform(0.4, 0.7), rate or 32000, rng)
        members[f"{RELEASE}/cy/clips/{utterance_id}.mp3"] = mp3(samples, rate) if rate else b""
        speaker, sentence_id = hashlib.sha512(f"{split}{gender}".encode()), hashlib.sha256(sentence.encode())
        row = [speaker.hexdigest(), f"{utterance_id}.mp3", sentence_id.hexdigest(), sentence, "", "2", "0"]
        row += ["thirties" * bool(gender), gender, "Gogledd" * bool(gender), "", "cy", ""]
        tables[split].append(row)
        if split in ("train", "dev", "test"):
            tables["validated"].append(row)
            corpus.truth |= {utterance_id: Truth(split, rate, samples, sentence)} if rate else {}
    for split, rows in tables.items():
        members[f"{RELEASE}/cy/{split}.tsv"] = "".join("\t".join(row) + "\n" for row in rows).encode()
    return corpus


def mp3(samples: np.ndarray, rate: int) -> bytes:
    """At 44.1 kHz in stereo, as those of the corpus are."""
    out = io.BytesIO()
    soundfile.write(out, np.stack([samples / 32768] * (1 + (rate == 44100)), axis=1), rate, format="MP3")
    return out.getvalue()
