"""A few utterances of a split, to see and hear."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...loaders.core.audio import decode, encode
from ...loaders.core.format import RATE, Index
from ...loaders.core.storage import Folder
from ..checks import read_audio
from .spectrogram import spectrograms

MOST_SECONDS = 30


class Excerpt(NamedTuple):
    label: str  # why it was chosen
    row: dict[str, Any]
    rate: int
    players: dict[str, tuple[bytes, bytes]]  # a FLAC and a PNG file by audio column, unless the audio is at a URL


def excerpts(folder: Folder, index: Index, split: str, seconds: np.ndarray, rates: np.ndarray) -> Iterator[Excerpt]:
    labels, first = _choose(seconds, rates), 0
    rows: dict[int, dict[str, Any]] = {}
    for part in index.table_parts(folder, split):
        rows |= {row: part.slice(row - first, 1).to_pylist()[0] for row in labels if 0 <= row - first < len(part)}
        first += len(part)
    for number, label in labels.items():
        row, rate = rows[number], rows[number][RATE]
        audio = read_audio(folder, index, split, row)
        clips = [decode(data)[0][: MOST_SECONDS * rate] for data in audio.values()]
        files = zip((encode(clip, rate, "flac") for clip in clips), spectrograms(clips, rate), strict=True)
        yield Excerpt(label, {name: row[name] for name in index.columns}, rate, dict(zip(audio, files, strict=True)))


def _choose(seconds: np.ndarray, rates: np.ndarray) -> dict[int, str]:
    """A wrong transcript or a wrong cut is most likely at the extremes of the speaking rate."""
    labels = {int(np.argsort(seconds, kind="stable")[len(seconds) // 2]): "Typical length"}
    if np.isnan(rates).all():
        extremes = {"Shortest": seconds.argmin(), "Longest": seconds.argmax()}
    else:
        extremes = {"Fastest speech": np.nanargmax(rates), "Slowest speech": np.nanargmin(rates)}
    for label, row in extremes.items():
        labels.setdefault(int(row), label)
    return labels
