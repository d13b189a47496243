"""A plain FLAC is copied without being decoded, and damage in it is still found."""

import random

import pytest

from speechshards.converters import verify
from speechshards.loaders import DamageError
from support.corpora import make_shards
from support.media import made


def flipped(data, position, bit=0):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


@pytest.mark.parametrize("seconds", [0.5, 3, 9])
def test_a_flac_that_is_damaged_in_its_middle_is_not_copied(corpus, seconds):
    data, rng = made("pcm.flac", seconds), random.Random(0)
    corpus.add("good.flac", data)
    for position in rng.sample(range(200, len(data) - 600), 30):
        corpus.add(f"flipped{position}.flac", flipped(data, position, rng.randrange(8)))
        corpus.add(f"zeros{position}.flac", data[:position] + bytes(512) + data[position + 512 :])
    assert list(corpus.convert()) == ["good-flac"] and len(corpus.damage) == 60


def test_a_sound_flac_is_copied_untouched(corpus):
    files = [made("pcm.flac", seconds).replace(b"libFLAC", b"another") for seconds in (0.01, 0.256, 0.5, 3, 9)]
    files += [data + b"TAG" + bytes(125) for data in files]
    for number, data in enumerate(files):
        corpus.add(f"{number}.flac", data)
    corpus.convert()
    shard = next(corpus.out.rglob("*.tar")).read_bytes()
    assert all(b"another" in data and data in shard for data in files)


@pytest.mark.parametrize("rate", [16000, 8000])
def test_a_flac_whose_header_has_the_wrong_rate_or_length_is_damaged(corpus, rate):
    corpus.add("good.flac", data := made("pcm.flac"))
    corpus.add("rate.flac", flipped(data, 18))
    for change in (-1, -4096, -20000, 1, 5000):
        corpus.add(f"length{change}.flac", data[:22] + (int.from_bytes(data[22:26]) + change).to_bytes(4) + data[26:])
    assert list(corpus.convert(sampling_rate=rate)) == ["good-flac"] and len(corpus.damage) == 6
    assert "the audio says 16000 Hz" in corpus.damage["rate-flac"]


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
