"""Each way to store audio, against libsndfile and FFmpeg."""

import io
import sys

import numpy as np
import pytest
import scipy.signal
import soundfile

from speechshards.loaders import DamageError, DataError, UsageError
from speechshards.loaders.core.archives import KeptFile
from speechshards.loaders.core.audio import (
    Encoded,
    Encoding,
    Remark,
    Segment,
    codec_of,
    decode,
    render,
    stored_size,
    transcode,
)
from support.media import KINDS, MONO_ONLY, RATE, decoded_by_ffmpeg, made, retimed, sound


def store(data, audio="flac", rate=RATE, segment=Segment("a"), name="a", **options):  # noqa: B008
    (result,) = render(KeptFile(name, len(data), data), [segment], Encoding(rate, audio, **options))
    return result


def wav(samples, rate=RATE):
    return KINDS["float.wav"](samples, rate)


def read(audio):
    return soundfile.read(io.BytesIO(audio.data), dtype="float32", always_2d=True)[0]


def lufs(samples):
    """ITU-R BS.1770 at 48 kHz, with the coefficients that it prints."""
    shelf = [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585]
    weighted = scipy.signal.sosfilt([shelf, [1, -2, 1, 1, -1.99004745483398, 0.99007225036621]], samples, axis=0)
    powers = np.array(
        [np.square(weighted[at : at + 19200]).mean(0).sum() for at in range(0, len(samples) - 19199, 4800)]
    )
    powers = powers[10 * np.log10(powers + 1e-30) - 0.691 > -70]
    return 10 * np.log10(powers[powers > powers.mean() / 10].mean()) - 0.691


@pytest.mark.parametrize("rate", [8000, 12000, 16000, 24000, 48000])
def test_opus_is_exact_in_length_aligned_and_repeatable(rate):
    for frames in [1, rate // 50, rate // 50 - 1, rate, *np.random.default_rng(rate).integers(2, 3 * rate, 4)]:
        samples = sound(3, rate)[:frames]
        audio = store(wav(samples, rate), "opus", rate)
        assert audio.data == store(wav(samples, rate), "opus", rate).data
        assert audio.frames == Encoded(audio.data).frames == len(read(audio)) == frames
        assert len(decoded_by_ffmpeg(audio.data)[0]) == frames * 48000 // rate
        if frames == rate:
            assert scipy.signal.correlate(decode(audio.data, np.float32)[0], samples[:, 0] / 1).argmax() == frames - 1


def test_opus_takes_its_bitrate_for_each_channel():
    for channels, bitrate, bits in [(1, None, 32000), (1, "16k", 16000), (2, 24000, 48000), (4, "32K", 128000)]:
        noise = np.random.default_rng(0).normal(0, 2000, (5 * RATE, channels))
        audio = store(wav(noise), "opus", bitrate=bitrate, channels="keep")
        assert len(audio.data) * 8 / 5 == pytest.approx(bits, rel=0.2)


def test_opus_goes_up_to_the_next_rate_that_it_has():
    audio = store(wav(sound(1, 22050), 22050), "opus", None)
    assert (audio.rate, audio.frames, audio.remarks) == (24000, 24000, Remark.RESAMPLED)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kept_file_is_untouched_and_decodes_as_its_conversion(kind):
    data = made(kind, channels=1 if kind in MONO_ONLY else 2)
    kept, converted = store(data, "keep", None), store(data, "wav", None, channels="keep")
    assert kept.data == data and codec_of(data).name == kind.rpartition(".")[2].replace("mp4", "m4a")
    encoded = Encoded(memoryview(data))
    encoded.check()
    assert (kept.frames, kept.rate) == (encoded.frames, encoded.rate) == (converted.frames, converted.rate)
    assert kept.hash == encoded.hash and kept.codec == codec_of(data).name
    padded = np.zeros((kept.channels, kept.frames + 7), np.float32)
    encoded.decode_into(padded[:, :-7])
    assert np.abs(padded[:, :-7] - read(converted).T).max() <= 0.5 / 32768
    assert np.abs(decode(data)[0] - decode(store(data, "wav", None).data)[0]).max() <= 1


@pytest.mark.parametrize("kind", ["variable.mp3", "no-length.mp3", "sndfile.opus", "ffmpeg.opus"])
def test_a_kept_file_is_not_decoded(kind, monkeypatch):
    data = made(kind)
    frames = len(decode(data)[0])
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delattr("speechshards.loaders.core.audio.codecs.libopus.decode")
    assert store(data, "keep", None).frames == frames


@pytest.mark.parametrize("audio", ["flac", "keep"])
def test_opus_is_as_long_as_its_packets_whatever_its_pages_say(audio):
    data = made("ffmpeg.opus")
    assert store(retimed(data, dropped=range(70, 75)), audio, None).source_seconds == 2.9
    assert store(retimed(data, seconds_per_packet=-0.002), audio, None).source_seconds > 2.9  # they say 2.7
    assert "jumps" in str(store(retimed(data, dropped=range(60, 110)), audio, None))


def test_what_cannot_be_kept_is_refused():
    for segment in (Segment("a", 1), Segment("a", 0, 2), Segment("a", channel=0)):
        with pytest.raises(DataError, match=r"only a part of it\. Use --audio flac"):
            store(made("constant.mp3", channels=2), "keep", None, segment)
    with pytest.raises(DataError, match="no format that shards can hold"):
        store(bytes(800), "keep", None, Segment("a", raw_rate=8000), "a.pcm")
    assert store(made("constant.mp3"), "keep", None, Segment("a", 0, 2.96)).frames == 3 * RATE
    assert isinstance(store(made("constant.mp3")[:-50], "keep", None), DamageError)


@pytest.mark.parametrize("channels", [1, 2, 7])
@pytest.mark.parametrize("bits", [16, 24])
def test_bits_and_channels_are_kept_exactly(bits, channels):
    scale = 2 ** (bits - 1)
    samples = np.random.default_rng(0).integers(-scale, scale, (1001, channels)) / scale
    flac, plain = (store(wav(samples * 32768), name, bits=bits, channels="keep") for name in ("flac", "wav"))
    for audio in (flac, plain):
        assert np.array_equal(read(audio), samples) and audio.channels == channels and not audio.remarks
        assert np.array_equal(decode(audio.data, np.float32, mono=False)[0], samples.T)
    assert flac.hash == plain.hash == Encoded(plain.data).hash
    assert (transcode(flac.data, "wav"), transcode(plain.data, "flac")) == (plain.data, flac.data)
    assert stored_size("wav", 1001, Encoded(plain.data).form) == len(plain.data)
    tagged = flac.data + b"TAG" + bytes(125)
    assert store(tagged, bits=bits, channels="keep").data == tagged


@pytest.mark.parametrize("channels", [2, 6, 12])
def test_opus_keeps_channels_in_their_order(channels):
    samples = sound(1, 48000, channels)
    audio = store(wav(samples, 48000), "opus", 48000, channels="keep")
    for decoded in (decode(audio.data, mono=False)[0], decoded_by_ffmpeg(audio.data)[0].T):
        assert np.corrcoef(decoded, samples.T)[:channels, channels:].diagonal().min() > 0.95


def test_more_channels_than_flac_holds():
    with pytest.raises(DataError, match=r"has 9 channels.*--audio wav"):
        store(wav(sound(1, channels=9)), channels="keep")


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [16000, 48000])
def test_loudness_meets_its_target(rate, channels):
    """With a pause, a quiet stretch and a hum, which the gates and the filter must deal with."""
    samples = sound(8, 48000, channels) * np.repeat([1, 0, 0.02, 0.5], 96000)[:, None]
    samples += 300 * np.sin(np.arange(len(samples)) * 2 * np.pi * 15 / 48000)[:, None]
    audio = store(wav(samples, 48000), rate=rate, normalize="-23LUFS", channels="keep")
    assert lufs(samples / 32768) + audio.gain == pytest.approx(-23, abs=0.05)
    assert lufs(scipy.signal.resample_poly(read(audio), 48000, rate)) == pytest.approx(-23, abs=0.05)


def test_the_peak_meets_its_target_and_a_plain_flac_is_not_just_copied():
    audio = store(made("pcm.flac"), normalize="-1dBFS")
    assert 20 * np.log10(np.abs(read(audio)).max()) == pytest.approx(-1, abs=0.002)
    assert np.abs(read(audio) * 32768 - sound(3) * 10 ** (audio.gain / 20)).max() < 0.51


def test_loudness_gives_way_before_it_would_clip():
    samples = sound(1) / 100
    samples[8000] = 16000
    audio = store(wav(samples), normalize="-10LUFS")
    assert audio.remarks == Remark.SCALED and audio.gain == pytest.approx(20 * np.log10(32767 / 16000), abs=0.002)


@pytest.mark.parametrize("level", ["-23LUFS", "-1dBFS"])
def test_silence_and_short_sounds_can_be_normalised(level):
    silent = store(wav(np.zeros(RATE)), normalize=level)
    assert (silent.gain, silent.remarks) == (0, Remark.SILENT)
    assert store(wav(sound(0.05)), normalize=level).gain == pytest.approx(
        store(wav(sound(1)), normalize=level).gain, abs=1
    )


@pytest.mark.parametrize(("normalize", "loudness"), [("-23LUFS", 1), ("-1dBFS", 1), (None, 3)])
def test_the_sides_of_a_pair_keep_their_balance(normalize, loudness):
    clean = loudness * sound(1).astype(float)
    sides = [wav(clean), wav(clean + loudness * sound(1, seed=1))]
    alone = [store(side, normalize=normalize) for side in sides]
    gain = min(side.gain for side in alone)
    again = [store(side, segment=Segment("a", gain=gain), normalize=normalize) for side in sides]
    assert alone[0].gain > again[0].gain == gain and again[1] == alone[1]
    assert np.abs(read(again[0]) * 32768 - clean * 10 ** (gain / 20)).max() < 0.51


def test_remarks():
    mono, quiet = sound(1), np.zeros((RATE, 1))
    assert not store(wav(mono)).remarks and not store(made("pcm.flac")).remarks
    assert store(wav(sound(1, 8000, 2), 8000)).remarks == Remark.RESAMPLED | Remark.MIXED_DOWN
    assert store(wav(np.hstack([mono, -mono]))).remarks == Remark.ONE_CHANNEL
    assert store(wav(mono * 8.0)).remarks == Remark.SCALED
    assert store(wav(mono), segment=Segment("a", 0.5, 1.2)).remarks == Remark.CLIPPED_TO_END
    assert store(wav(quiet)).remarks == store(KINDS["pcm.flac"](quiet, RATE)).remarks == Remark.SILENT
    raw = store(mono.tobytes() + b"\0", "wav", None, Segment("a", raw_rate=8000), "a.PCM")
    assert (raw.remarks, raw.source_seconds) == (Remark.SPARE_BYTE, 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"audio_format": "mp3"}, "--audio is one of flac, wav, opus, keep"),
        ({"bitrate": "32k"}, "only for --audio opus"),
        ({"audio_format": "opus", "bitrate": 32}, "from 6k to 256k"),
        ({"audio_format": "opus", "bitrate": 0}, "from 6k to 256k"),
        ({"audio_format": "opus", "bits": 24}, "takes no --bits"),
        ({"audio_format": "opus", "sampling_rate": 44100}, "8000, 12000, 16000, 24000, 48000"),
        ({"audio_format": "keep"}, "changes nothing"),
        ({"audio_format": None, "normalize": "-1dBFS"}, "changes no audio"),
        ({"bits": 32}, "--bits is one of 16, 24"),
        ({"channels": 2}, "--channels is one of mono, keep"),
        ({"normalize": "-23"}, "such as -23LUFS"),
        ({"normalize": "23LUFS"}, "at most 0"),
    ],
)
def test_wrong_options(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        Encoding(**{"sampling_rate": RATE, "audio_format": "flac"} | arguments)


def test_settings_have_one_spelling():
    assert Encoding(RATE, "flac").settings() == {}
    assert Encoding(RATE, "opus", normalize="-23.0 lufs").settings() == {"bitrate": 32000, "normalize": "-23LUFS"}
