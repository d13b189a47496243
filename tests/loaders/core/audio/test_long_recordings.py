"""Recordings too large to hold, and utterances too long to mix and resample at once."""

import random
import struct
import tracemalloc

import numpy as np
import soxr

from speechshards.loaders.core.archives import KeptFile
from speechshards.loaders.core.audio import Encoding, Segment, decode, render
from support.media import KINDS, RATE, made, sound


def hollow_wav(path, seconds, rate, channels):
    """Silence that takes no room on disk."""
    size, width = seconds * rate * channels * 2, channels * 2
    fields = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, channels, rate, rate * width, width, 16, b"data", size)
    with open(path, "wb") as file:
        file.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        file.truncate(44 + size)


def test_three_hours_are_refused_as_one_utterance_and_can_be_cut(corpus):
    hollow_wav(corpus.folder / "talk.wav", 3 * 3600, 44100, 2)
    corpus.add("talk.wav", id="whole")
    corpus.add("talk.wav", None, 10000, 2, id="part")
    assert corpus.convert()["part"]["duration"] == 2
    assert "limit of 134217728 samples for one utterance, which is 140 minutes" in corpus.damage["whole"]


def test_a_long_utterance_is_resampled_as_if_at_once(corpus):
    samples = sound(50, 48000, 2)
    corpus.add("a.wav", KINDS["pcm_16.wav"](samples, 48000))
    expected = soxr.resample(samples.mean(axis=1, dtype=np.float32), 48000, RATE)
    assert np.array_equal(corpus.convert()["a-wav"]["audio"], np.rint(expected))


def test_a_flac_too_large_to_hold_is_cut_exactly_and_checked(corpus):
    """A block of padding makes it large."""
    data, padding = made("24.flac"), b"\1\xff\xff\xff" + bytes(0xFFFFFF)
    large = data[:42] + 5 * padding + data[42:]
    corpus.add("a.flac", large, 1, 1, id="part")
    corpus.add("b.flac", large, id="whole")
    corpus.add("c.flac", large + data, id="joined")
    rows, truth = corpus.convert(), sound(3)[:, 0]
    assert np.array_equal(rows["part"]["audio"], truth[RATE : 2 * RATE])
    assert np.array_equal(rows["whole"]["audio"], truth) and list(corpus.damage) == ["joined"]


def test_shuffled_segments_of_a_long_mp3_take_one_decode_and_little_memory():
    class Counted(KeptFile):
        reads = 0

        def _read(self, start, size):
            Counted.reads += size
            return super()._read(start, size)

    data = made("no-length.mp3", 20) * 45
    segments = [Segment(f"u{start}", start, start + 5) for start in range(0, 900, 5)]
    random.Random(0).shuffle(segments)
    whole = decode(data)[0]
    tracemalloc.start()
    try:
        results = render(Counted("a.mp3", len(data), data), segments, Encoding(RATE, "wav"))
        for segment, audio in zip(segments, results, strict=True):
            assert audio.data[44:] == whole[segment.start * RATE : segment.end * RATE].tobytes()
        assert tracemalloc.get_traced_memory()[1] < whole.nbytes / 4
    finally:
        tracemalloc.stop()
    assert Counted.reads < 5 * len(data)
