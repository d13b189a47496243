"""Each property holds for every container and coding."""

import io
import random
import subprocess
import sys

import anycrc
import av
import numpy as np
import pytest
import soundfile

from speechshards.loaders import DataError
from speechshards.loaders.core.audio import decode
from support import media
from support.media import KINDS, MONO_ONLY, RATE, SIZED, made, sound

LOSSLESS = ["pcm_16.wav", "pcm_24.wav", "pcm_32.wav", "float.wav", "double.wav", "extensible.wav", "rifx.wav"]
LOSSLESS += ["rf64.wav", "pcm.w64", "pcm.aiff", "pcm.au", "pcm.caf", "pcm.flac", "24.flac", "20.flac", "32.flac"]
LOSSLESS += ["tagged.flac", "piped.flac", "flac.ogg", "alac.m4a", "video.mkv", "pcm.sph", "pcm-shorten.sph"]
LOSSLESS += ["tagged.wav", "piped.wav", "piped-float.wav", "piped-rf64.wav", "piped.w64", "piped.au", "unfinished.wav"]
SLOW_TO_MAKE = ("pcm-shorten.sph", "ulaw-shorten.sph", "12.flac", "20.flac", "32.flac")
DELAYED = ("ffmpeg.mp3", "no-length.mp3", "mp3.wav", "adts.aac", "fragments.mp4")  # by an unstated time


def likeness(a, b):
    size = min(len(a), len(b))
    return np.corrcoef(a[:size], b[:size])[0, 1]


@pytest.mark.parametrize("channels", [1, 2])
def test_every_kind_is_read_whole_and_in_time(corpus, channels, capfd):
    kinds = [kind for kind in KINDS if channels == 1 or kind not in MONO_ONLY]
    ids = {kind: corpus.add(kind, made(kind, channels=channels)) for kind in kinds}
    rows, truth = corpus.convert(), sound(3, channels=channels).mean(axis=1)
    assert not corpus.damage and not capfd.readouterr().err
    for kind in kinds:
        audio = rows[ids[kind]]["audio"]
        assert len(truth) <= len(audio) <= len(truth) + 2048, kind
        if kind in LOSSLESS:
            assert np.array_equal(audio, np.rint(truth)), kind
        elif kind in DELAYED:
            assert max(likeness(audio[delay:], truth) for delay in (529, 1024, 1105)) > 0.98, kind
        else:
            assert likeness(audio, truth) > 0.98, kind


@pytest.mark.parametrize(("kind", "twin"), [("ulaw-shorten.sph", "ulaw.sph"), ("unfinished-ulaw.wav", "ulaw.wav")])
def test_mu_law_is_the_same_however_it_is_packed(corpus, kind, twin):
    ids = [corpus.add(each, made(each, channels=2)) for each in (kind, twin)]
    rows = corpus.convert()
    assert np.array_equal(*(rows[each]["audio"] for each in ids))


def test_shorten_from_the_original_encoder(corpus, samples):
    ids = [corpus.add(path.name, path.read_bytes()) for path in (samples / "open/shorten").glob("*.sph")]
    rows = corpus.convert()
    assert np.array_equal(*(rows[each]["audio"] for each in ids))


def test_shorten_whose_header_counts_the_samples_of_both_channels(corpus):
    corpus.add("a.sph", media.by_shorten("ulaw", count=2 * RATE)(sound(1, channels=2), RATE))
    assert corpus.convert()["a-sph"]["duration"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("rate", [RATE, 48000])
def test_a_segment_is_that_stretch_of_the_whole_in_any_order(corpus, rate):
    """18 seconds are more than one block. WebM's Opus comes at 48 kHz, and must not be resampled to be compared."""
    rng, expected = random.Random(0), {}
    kinds = [kind for kind in KINDS if kind.endswith(".webm") == (rate == 48000)]
    ids = {kind: corpus.add(kind, made(kind, 3 if kind in SLOW_TO_MAKE else 18)) for kind in kinds}
    rows = corpus.convert(sampling_rate=rate, audio="wav")
    corpus.clear()
    for kind in kinds:
        whole = rows[ids[kind]]["audio"]
        spans = [(rng.randrange(len(whole) - rate), rng.randrange(1, rate)) for _ in range(12)]
        spans += [(0, 5), (len(whole) - 5, 5), (rate // 2, len(whole) - rate)]
        spans += [(first + count + 300, 500) for first, count in spans[:4] if first + count + 800 < len(whole)]
        for first, count in spans:
            name = corpus.add(kind, None, first / rate, count / rate, id=f"{ids[kind]}_{first}_{count}")
            expected[name] = whole[first : first + count]
    rows = corpus.convert(sampling_rate=rate, audio="wav")
    assert [name for name, samples in expected.items() if not np.array_equal(rows[name]["audio"], samples)] == []


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_an_mp3_has_the_samples_that_ffmpeg_finds(corpus, rate):
    variable = made("variable.mp3", 3, rate)
    headless = variable[variable.index(variable[:2], variable.index(b"LAME")) :]
    files = {"a": variable, "b": made("constant.mp3", 3, rate), "c": made("no-length.mp3", 3, rate), "d": headless}
    for name, data in files.items():
        corpus.add(f"{name}.mp3", data, id=name)
    rows = corpus.convert(sampling_rate=rate)
    for name, data in files.items():
        assert np.array_equal(rows[name]["audio"], np.rint(media.decoded_by_ffmpeg(data)[0][:, 0] * 32768)), name
    assert len(rows["a"]["audio"]) == len(rows["b"]["audio"]) == 3 * rate < len(rows["d"]["audio"])


def test_the_end_of_a_recording_may_be_overrun_by_half_a_second(corpus):
    for kind in ("pcm_16.wav", "pcm.flac", "constant.mp3", "vorbis.ogg", "opus.webm"):
        corpus.add(kind, made(kind), 2, 1.4, id=f"clipped-{kind[:5]}".replace(".", ""))
        corpus.add(kind, None, 2, 1.6, id=f"late-{kind[:5]}".replace(".", ""))
    rows = corpus.convert()
    assert [row["duration"] for row in rows.values()] == [1] * 5 and all(name.startswith("clipped") for name in rows)
    assert all("ends at 3.60 s, but the audio ends at 3.00 s" in cause for cause in corpus.damage.values())


def test_a_cut_off_file_is_damaged(corpus, capfd):
    rng, ids = random.Random(0), []
    corpus.add("good.wav", made("pcm_16.wav"))
    for kind in SIZED:
        data = made(kind)
        for number, size in enumerate([30, *rng.sample(range(len(data) // 3, len(data) - 200), 3)]):
            ids.append(corpus.add(f"{number}{kind}", data[:size]))
    assert list(corpus.convert()) == ["good-wav"] and sorted(corpus.damage) == sorted(ids)
    assert not capfd.readouterr().err


def test_a_cut_between_frames_or_pages_is_damage_too(corpus):
    corpus.add("good.wav", made("pcm_16.wav"))
    for kind, mark in [("vorbis.ogg", b"OggS"), ("ffmpeg.opus", b"OggS"), ("pcm.flac", b"\xff\xf8")]:
        corpus.add(kind, made(kind)[: made(kind).rindex(mark)])
    data = made("constant.mp3")
    corpus.add("a.mp3", data[: data.index(data[:2], len(data) // 2)])
    corpus.add("b.mp3", made("no-length.mp3") + data[:2])
    assert list(corpus.convert()) == ["good-wav"] and len(corpus.damage) == 5


def test_joined_files_are_whole_or_refused(corpus):
    ids = {kind: corpus.add(kind, made(kind) + made(kind, seed=1)) for kind in KINDS}
    corpus.add("two-rates.mp3", made("constant.mp3") + made("constant.mp3", rate=44100))
    rows = corpus.convert()
    assert [name for name, row in rows.items() if row["duration"] < 6] == []
    assert all(ids[kind] in rows for kind in KINDS if kind.endswith(".mp3"))
    assert "two-rates-mp3" in corpus.damage


@pytest.mark.parametrize("between", [b"", bytes(70000)], ids=["adjacent", "padded"])
def test_a_file_of_another_kind_that_follows_is_not_lost(corpus, between):
    """Shorten does not say where it ends."""
    corpus.add("good.wav", made("pcm_16.wav"))
    for kind in (kind for kind in SIZED if "shorten" not in kind):
        corpus.add(kind, made(kind) + between + made("pcm.aiff" if kind != "pcm.aiff" else "pcm.flac", seed=1))
    assert [name for name, row in corpus.convert().items() if row["duration"] < 6] == ["good-wav"]


def test_an_mp3_that_starts_with_other_bytes_is_read_and_checked_like_any(corpus):
    data = made("variable.mp3")
    corpus.add("plain.mp3", data)
    for name, start in {"text": b"\r\n", "zeros": b"ID3\3" + bytes(9000), "frame": data[-20:]}.items():
        corpus.add(f"{name}.mp3", start + data, id=name)
        corpus.add(f"{name}-cut.mp3", start + data[: len(data) // 2])
    rows = corpus.convert()
    assert all(np.array_equal(row["audio"], rows["plain-mp3"]["audio"]) for row in rows.values())
    assert sorted(rows) == ["frame", "plain-mp3", "text", "zeros"]


def test_a_hole_never_shifts_what_follows(corpus, capfd):
    """A segment after the hole is damaged, or is still in its place."""
    kinds = [kind for kind in SIZED if not kind.endswith((".wav", ".sph", ".w64", ".aiff", ".au", ".caf"))]
    for kind in kinds:
        data, name = made(kind), kind.replace(".", "-")
        at = len(data) // 3
        corpus.add(kind, data, 2.2, 0.2, id=name)
        corpus.add(f"zeros-{kind}", data[:at] + bytes(700) + data[at + 700 :], 2.2, 0.2, id=f"{name}_zeros")
        corpus.add(f"lost-{kind}", data[:at] + data[at + 701 :], 2.2, 0.2, id=f"{name}_lost")
    rows = corpus.convert()
    assert not capfd.readouterr().err
    assert [name for name in rows if likeness(rows[name]["audio"], rows[name.partition("_")[0]]["audio"]) < 0.99] == []


def test_tags_and_chunks_after_the_audio_are_not_damage(corpus):
    info = b"LIST" + (5000).to_bytes(4, "little") + b"a" * 5000
    ape = b"APETAGEX" + bytes(4) + (5000).to_bytes(4, "little") + bytes(16) + b"a" * 5000
    corpus.add("a.wav", made("pcm_16.wav") + info)
    corpus.add("b.wav", made("pcm_16.wav") + bytes(5000))
    corpus.add("c.mp3", made("constant.mp3") + ape + b"LYRICSBEGIN" + b"la" * 900)
    corpus.add("d.ogg", made("vorbis.ogg") + b"TAG" + b"a" * 125)
    corpus.add("e.mp3", made("pcm.flac"))
    corpus.add("f.flac", made("pcm.flac") + ape[:-32] + ape[:23] + b"\x80" + bytes(8) + b"TAG" + b"a" * 125)
    assert [row["duration"] for row in corpus.convert().values()] == [3] * 6


def test_any_spoilt_byte_gives_audio_or_damage_and_prints_nothing(corpus, capfd):
    rng = random.Random(0)
    for kind in KINDS:
        data = made(kind, 0.2)
        for at in [*rng.sample(range(100), 5), *rng.sample(range(100, len(data)), 2)]:
            corpus.add(f"{at}-{kind}", data[:at] + rng.randbytes(1) + data[at + 1 :])
    corpus.add("lost-chunk.wav", made("mp3.wav").replace(b"fact\4", b"fact\5"))
    corpus.add("short-format.wav", made("mp3.wav").replace(b"data", b"dat\0"))
    assert len(corpus.convert(audio="wav")) + len(corpus.damage) == 7 * len(KINDS) + 2
    assert not capfd.readouterr().err


def test_a_playlist_is_not_followed(corpus):
    corpus.add("good.wav", made("pcm_16.wav"))
    corpus.add("list.mp3", b"ffconcat version 1.0\nfile good.wav\n")
    assert list(corpus.convert()) == ["good-wav"] and "cannot be decoded" in corpus.damage["list-mp3"]


def test_headerless_audio_has_no_guessed_rate(corpus):
    corpus.add("a.pcm", sound(1, 8000).tobytes())
    with pytest.raises(DataError, match=r"a\.pcm.*raw_rate"):
        corpus.convert()


def test_channels_that_cancel_give_one_of_them(corpus):
    left = sound(1)[:, 0]
    for name, right in {"opposite": -left, "unequal": left // -5 * 4, "dead": 0 * left}.items():
        corpus.add(f"{name}.wav", KINDS["pcm_16.wav"](np.stack([right, left], axis=1), RATE), id=name)
    rows = corpus.convert()
    assert np.array_equal(rows["opposite"]["audio"], -left) and np.array_equal(rows["unequal"]["audio"], left)
    assert np.array_equal(rows["dead"]["audio"], np.rint(left / 2))


@pytest.mark.parametrize("peak", [1.01, 2, 32768])
@pytest.mark.parametrize("rate", [RATE, 48000])
def test_floats_past_full_scale_are_scaled_to_fit(corpus, peak, rate):
    for name, level in {"loud": peak, "fine": 0.5}.items():
        tone = level * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate) * np.hanning(rate)
        soundfile.write(out := io.BytesIO(), tone, rate, "FLOAT", format="WAV")
        corpus.add(f"{name}.wav", out.getvalue(), id=name)
    rows = corpus.convert()
    assert np.abs(rows["loud"]["audio"] - 2.0 * rows["fine"]["audio"]).max() < 8


@pytest.mark.parametrize("audio", ["flac", "keep"])
def test_samples_that_are_not_numbers_are_damage(corpus, audio):
    corpus.add("good.wav", made("pcm_16.wav"))
    for name, value in {"nan": np.nan, "inf": -np.inf, "huge": 3e38}.items():
        corpus.add(f"{name}.wav", made("float.wav")[:-4] + np.float32(value).tobytes())
    assert list(corpus.convert(audio=audio)) == ["good-wav"]
    assert all("not numbers" in each for each in corpus.damage.values())


def test_plain_audio_needs_no_pyav(corpus):
    for kind in ("pcm_16.wav", "float.wav", "pcm.flac", "ulaw.sph", "vorbis.ogg"):
        corpus.add(kind, made(kind))
    corpus.convert()
    script = "import sys; from speechshards.converters import convert; sys.modules['av'] = None\n"
    script += "convert('manifest', *sys.argv[1:], workers=1, progress=False)"
    subprocess.run([sys.executable, "-c", script, corpus.folder / "train.json", corpus.folder / "again"], check=True)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    ("bitrate", "milliseconds", "gain"),
    [(6000, 60, 0), (16000, 20, -700), (32000, 2.5, 0), (64000, 120, 300), (250000, 20, 0)],
)
def test_opus_decodes_as_libsndfile_decodes_it(bitrate, milliseconds, gain, channels):
    """These give each of its modes, and packets of one frame and of several, short and long."""
    out, layout = io.BytesIO(), ("mono", "stereo")[channels - 1]
    frame = av.AudioFrame.from_ndarray(sound(1.3, 24000, channels).reshape(1, -1), "s16", layout)
    frame.sample_rate, frame.pts = 24000, 0
    with av.open(out, "w", "ogg") as container:
        options = {"frame_duration": str(milliseconds), "b": str(bitrate), "compression_level": "2"}
        stream = container.add_stream("libopus", 24000, options, layout=layout, format="s16")
        container.mux(stream.encode(frame) + stream.encode(None))
    data = bytearray(out.getvalue())
    data[22:26], data[44:46] = bytes(4), gain.to_bytes(2, "little", signed=True)
    data[22:26] = anycrc.CRC(32, 0x04C11DB7, 0, False, False, 0).calc(data[:47]).to_bytes(4, "little")
    expected, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    found, its_rate = decode(bytes(data), np.float32, mono=False)
    assert (found.T.shape, its_rate) == (expected.shape, rate) and np.abs(found.T - expected).max() < 1e-4
