"""Switchboard has no official split. None of these schemes depends on which discs a user has."""

import hashlib
from functools import lru_cache
from typing import Literal

type Scheme = Literal["conversation", "speaker", "kaldi", "charniak-johnson", "none"]

KALDI_DEV_SEGMENTS = 4000
SHARED_SPEAKERS = "People took part in many calls, and these splits go by call. Use splits=speaker to part them."
SHARED_CALLS = {
    "speaker": "These splits go by speaker, so the two sides of a call can fall apart. Each side has its own channel.",
    "kaldi": "Kaldi's dev set ends after a fixed number of segments, in the middle of a call.",
}


def names(scheme: Scheme) -> tuple[str, ...]:
    return {"none": ("train",), "kaldi": ("train", "dev")}.get(scheme, ("train", "dev", "test"))


def assign(scheme: Scheme, conversation: str, speaker: str, position: int) -> str | None:
    """`position` counts the corpus's segments that are not silence, in order of id. None is no split at all."""
    match scheme:
        case "conversation":
            return _by_hash(conversation)
        case "speaker":
            return _by_hash(speaker)
        case "kaldi":
            return "dev" if position < KALDI_DEV_SEGMENTS else "train"
        case "charniak-johnson":
            hundreds = int(conversation) // 100
            return "train" if hundreds < 40 else "test" if hundreds < 42 else "dev" if hundreds >= 45 else None
    return "train"


@lru_cache(maxsize=4096)
def _by_hash(number: str) -> str:
    percentile = int.from_bytes(hashlib.sha256(number.encode()).digest()[:8]) % 100
    return "train" if percentile < 64 else "dev" if percentile < 80 else "test"
