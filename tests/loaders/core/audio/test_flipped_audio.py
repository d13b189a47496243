import random

import numpy as np
import pytest

from speechshards.converters import verify
from speechshards.loaders import DamageError
from speechshards.loaders.core.archives.files import KeptFile
from speechshards.loaders.core.audio import codec
from speechshards.loaders.core.audio.codecs import flac
from speechshards.loaders.core.audio.rendering import Encoding, Segment, render
from speechshards.loaders.core.corpus.miniature import babble
from support.corpora import make_shards


def speech(seconds):
    return codec.encode(babble(seconds, 16000, np.random.default_rng(0)), 16000, "flac")


def copy(data, rate=16000):
    return next(render(KeptFile("a.flac", len(data), data), [Segment("a")], Encoding(rate, "flac")))


def flipped(data, position, bit=0):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


@pytest.mark.parametrize("seconds", [0.5, 3, 9])
def test_a_flac_that_is_damaged_in_its_middle_is_not_copied(seconds):
    data, rng = speech(seconds), random.Random(0)
    for position in rng.sample(range(200, len(data) - 600), 30):
        assert isinstance(copy(flipped(data, position, rng.randrange(8))), DamageError)
        assert isinstance(copy(data[:position] + bytes(512) + data[position + 512 :]), DamageError)


@pytest.mark.parametrize("seconds", [0.01, 0.5, 3, 9])
def test_a_sound_flac_is_copied_without_being_decoded(seconds, monkeypatch):
    data = speech(seconds)
    tagged = data + b"TAG" + bytes(125)
    assert copy(tagged).data == tagged
    monkeypatch.delattr(flac, "np")  # so there is no room for samples
    assert copy(data).data == data


def test_a_flac_whose_header_has_the_wrong_rate_is_damaged():
    assert "the audio says 16000 Hz" in str(copy(flipped(speech(1), 18)))


@pytest.mark.parametrize("change", [-1, -4096, -20000, 1, 5000])
@pytest.mark.parametrize("rate", [16000, 8000])
def test_a_flac_whose_header_has_the_wrong_length_is_damaged(change, rate):
    data = speech(3)
    data = data[:22] + (int.from_bytes(data[22:26]) + change).to_bytes(4) + data[26:]
    assert isinstance(copy(data, rate), DamageError)


@pytest.mark.parametrize(("audio", "rate_at"), [("flac", 19), ("wav", 25)])
def test_verify_catches_damage_in_loose_audio(audio, rate_at, tmp_path):
    make_shards(tmp_path, [2, 2], to="nemo", audio=audio)
    verify(tmp_path, workers=1)
    file = next(tmp_path.rglob(f"*.{audio}"))
    data = file.read_bytes()
    for damaged in (flipped(data, len(data) // 2), flipped(data, rate_at), data[:-100], b""):
        file.write_bytes(damaged)
        with pytest.raises(DamageError, match=file.name):
            verify(tmp_path, workers=1)
