"""Recordings too large to hold, and utterances too long to mix and resample at once."""

import random
import shutil
import struct
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
import soxr

from speechshards.converters import convert
from speechshards.loaders.core.archives import KeptFile
from speechshards.loaders.core.audio import Encoding, Segment, decode, render
from speechshards.loaders.core.prepare import Job, render_jobs
from support.corpora import read_shards
from support.media import KINDS, RATE, made, sound


@contextmanager
def traced_peak():
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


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

        def read(self, *place):
            Counted.reads += len(data := super().read(*place))
            return data

    data = made("no-length.mp3", 20) * 45
    data = data[data.index(b"\xff") :]  # behind a tag, its reads would not be counted
    segments = [Segment(f"u{start}", start, start + 5) for start in range(0, 900, 5)]
    random.Random(0).shuffle(segments)
    whole = decode(data)[0]
    with traced_peak() as peak:
        results = render(Counted("a.mp3", len(data), data), segments, Encoding(RATE, "wav"))
        for segment, audio in zip(segments, results, strict=True):
            assert audio.data[44:] == whole[segment.start * RATE : segment.end * RATE].tobytes()
        assert peak() < whole.nbytes / 4
    assert len(data) <= Counted.reads < 5 * len(data)


@pytest.mark.parametrize("archive", ["gztar", "zip"])
def test_a_large_recording_in_an_archive_is_cut_as_a_loose_one_is_without_being_held(archive, tmp_path):
    """A tag, as of cover art, makes it large."""
    size, loose = 1 << 27, tmp_path / "loose"
    loose.mkdir()
    with open(loose / "talk.mp3", "wb") as file:
        file.write(b"ID3\4\0\0\x3f\x7f\x7f\x76")
        file.seek(size)
        file.write(made("no-length.mp3", 20))
    (loose / "talk.srt").write_text("1\n00:00:11,000 --> 00:00:13,500\nGood morning.\n")
    shutil.make_archive(tmp_path / "packed/talks", archive, loose)
    convert("subtitles", loose, tmp_path / "expected", workers=1, progress=False)
    with traced_peak() as peak:
        convert("subtitles", tmp_path / "packed", tmp_path / "out", workers=1, progress=False)
        assert peak() < size / 2
    (row,), (expected,) = (read_shards(tmp_path / out)["train"] for out in ("out", "expected"))
    assert row["duration"] == 2.5 and np.array_equal(row["audio"], expected["audio"])


def test_threads_hold_little_of_a_long_recordings_audio_and_keep_its_damage_in_place():
    samples, starts = sound(60), [*range(50)] * 8 + [70, 3]
    data = KINDS["pcm_16.wav"](samples, RATE)
    job = Job(KeptFile("a.wav", len(data), data), [Segment(f"u{n}", at, at + 10) for n, at in enumerate(starts)])
    with traced_peak() as peak:
        results = render_jobs([job], lambda _: Encoding(RATE, "wav"), threads=2)
        for start, (_, segment, audio) in zip(starts, results, strict=True):
            if start == 70:
                assert f"{segment.utterance_id} ends at 80.00 s" in str(audio)
            else:
                assert audio.data[44:] == samples[start * RATE : (start + 10) * RATE].tobytes()
        assert peak() < len(starts) * len(audio.data) / 3


@pytest.mark.slow
def test_many_threads_do_not_each_hold_a_recording():
    samples = np.tile(sound(10), (40, 1))
    data, segments = KINDS["pcm_16.wav"](samples, RATE), [Segment(f"u{at}", at, at + 5) for at in range(0, 400, 20)]
    jobs = (
        Job(KeptFile("a.wav", len(data), b""), segments, KeptFile("a.wav", len(data), data[:-1] + b"0"))
        for _ in range(16)
    )
    expected = [audio.data for audio in render(KeptFile("a.wav", len(data), data), segments, Encoding(8000, "flac"))]
    with traced_peak() as peak:
        results = render_jobs(jobs, lambda _: Encoding(8000, "flac"), threads=8)
        assert all(audio.data == each for (_, _, audio), each in zip(results, expected * 16, strict=True))
        assert peak() < 5 * len(data)
