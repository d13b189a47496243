"""Generated sound in every container and coding that is read, and a decode of it that uses none of our code."""

import io
from functools import cache

import av
import numpy as np
import soundfile

RATE = 16000


def sound(seconds, rate=RATE, channels=1, seed=0):
    """Int16 frames x channels. Tones that wander, so that no stretch is like another."""
    rng, time = np.random.default_rng(seed), np.arange(round(seconds * rate))[:, None] / rate
    pitch = rng.uniform(200, 900, channels) * (1.5 + np.sin(rng.uniform(1, 2, channels) * time))
    tones = np.sin(2 * np.pi * np.cumsum(pitch, axis=0) / rate)
    return (8000 * tones + rng.normal(0, 100, tones.shape)).astype(np.int16)


def by_sndfile(container, subtype, **options):
    def write(samples, rate):
        soundfile.write(out := io.BytesIO(), samples / 32768, rate, subtype, format=container, **options)
        return out.getvalue()

    return write


class _Pipe:
    """A writer that cannot go back to fill in sizes."""

    def __init__(self, out):
        self.write = out.write


def by_ffmpeg(container, codec, options=None, piped=False, video=None):
    def write(samples, rate):
        layout, out = ("mono", "stereo")[samples.shape[1] - 1], io.BytesIO()
        with av.open(_Pipe(out) if piped else out, "w", container, container_options=options or {}) as file:
            picture = video and file.add_stream(video, 5, width=32, height=32)
            stream = file.add_stream(codec, rate, layout=layout)
            if picture:
                black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                file.mux(picture.encode(black) + picture.encode(None))
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "s16", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux(stream.encode(frame) + stream.encode(None))
        return out.getvalue()

    return write


def sphere_header(samples, rate, width, coding, count=None):
    fields = [f"channel_count -i {samples.shape[1]}", f"sample_count -i {count or len(samples)}"]
    fields += [f"sample_rate -i {rate}", f"sample_n_bytes -i {width}", f"sample_coding -s{len(coding)} {coding}"]
    return "\n".join(["NIST_1A", "   1024", *fields, "end_head\n"]).encode().ljust(1024)


def by_shorten(coding, count=None):
    """Version 2, predicting each sample from the last. Mu-law is coded by each code's rank in loudness."""

    def rice(value, bits):
        return "0" * (value >> bits) + format(value % (1 << bits) | 1 << bits, "b")

    def number(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    def write(samples, rate):
        values = samples.astype(int)
        if coding == "ulaw":
            codes = np.frombuffer(by_sndfile("RAW", "ULAW")(samples, rate), np.uint8).astype(int)
            values = np.where(codes >= 128, 255 - codes, codes - 128).reshape(samples.shape)
        steps = np.diff(values, axis=0, prepend=0)
        bits = [*map(number, (8 if coding == "ulaw" else 5, samples.shape[1], 256, 0, 0, 0))]
        for start in range(0, len(steps), 256):
            block = steps[start : start + 256]
            bits += [rice(5, 2), number(len(block))] if len(block) < 256 else []
            for channel in block.T.tolist():
                bits += [rice(1, 2), rice(9, 3), *(rice(2 * s if s >= 0 else -2 * s - 1, 10) for s in channel)]
        text = "".join(bits) + rice(4, 2)
        text += "0" * (-len(text) % 32)
        header = sphere_header(samples, rate, 1 if coding == "ulaw" else 2, f"{coding},embedded-shorten-v2.00", count)
        return header + b"ajkg\2" + int(text, 2).to_bytes(len(text) // 8)

    return write


def flac_of_depth(bits):
    """Frames that hold their samples verbatim, since no encoder at hand writes 12 or 20 bits."""

    def crc(data, width, polynomial):
        value = 0
        for byte in data:
            value ^= byte << width - 8
            for _ in range(8):
                value = value << 1 ^ (polynomial if value >> width - 1 else 0)
        return value.to_bytes(width // 8)

    def write(samples, rate):
        values, channels = samples.astype(int) << 16 >> 32 - bits, samples.shape[1]
        info = (rate << 44 | channels - 1 << 41 | bits - 1 << 36 | len(values)).to_bytes(8)
        data = b"fLaC\x80\0\0\x22" + (4096).to_bytes(2) * 2 + bytes(6) + info + bytes(16)
        for number, start in enumerate(range(0, len(values), 4096)):
            block = values[start : start + 4096]
            code = channels - 1 << 4 | {12: 2, 20: 5, 32: 7}[bits] << 1
            head = bytes([255, 248, 0x70, code, number]) + (len(block) - 1).to_bytes(2)
            text = "".join("00000010" + "".join(f"{v % (1 << bits):0{bits}b}" for v in c) for c in block.T.tolist())
            text += "0" * (-len(text) % 8)
            frame = head + crc(head, 8, 0x107) + int(text, 2).to_bytes(len(text) // 8)
            data += frame + crc(frame, 16, 0x18005)
        return data

    return write


def unfinished(write):
    """As a recorder leaves a WAV file that it never closed."""

    def spoil(samples, rate):
        data = write(samples, rate)
        at = data.index(b"data") + 4
        return data[:4] + bytes(4) + data[8:at] + bytes(4) + data[at + 4 :]

    return spoil


def retimed(data, dropped=(), seconds_per_packet=0.0):
    """Ogg whose positions disagree with its packets, as a recorder's can."""
    out = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(out, "w", "ogg") as file:
        stream = file.add_stream_from_template(source.streams.audio[0])
        for number, packet in enumerate(source.demux(audio=0)):
            if packet.size and number not in dropped:
                packet.pts = packet.dts = packet.pts + round(number * seconds_per_packet / packet.time_base)
                packet.stream = stream
                file.mux(packet)
    return out.getvalue()


def tagged(write):
    return lambda *sound: b"ID3\3\0\0\0\0\1\0" + bytes(200) + write(*sound) + b"TAG" + b"a" * 125


_FRAGMENTS = {"movflags": "+empty_moov", "frag_duration": "500000"}

# Files that state where they end.
SIZED = {
    **{f"{each.lower()}.wav": by_sndfile("WAV", each) for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32")},
    **{f"{each.lower()}.wav": by_sndfile("WAV", each) for each in ("FLOAT", "DOUBLE", "ULAW", "ALAW")},
    **{f"{each.lower()}.wav": by_sndfile("WAV", each) for each in ("IMA_ADPCM", "MS_ADPCM", "GSM610", "G721_32")},
    "extensible.wav": by_sndfile("WAVEX", "PCM_24"),
    "rifx.wav": by_sndfile("WAV", "PCM_16", endian="BIG"),
    "rf64.wav": by_sndfile("RF64", "PCM_16"),
    "mp3.wav": by_ffmpeg("wav", "libmp3lame"),
    **{f"pcm.{each.lower()}": by_sndfile(each, "PCM_16") for each in ("W64", "AIFF", "AU", "CAF", "FLAC")},
    "8.flac": by_sndfile("FLAC", "PCM_S8"),
    "24.flac": by_sndfile("FLAC", "PCM_24"),
    **{f"{bits}.flac": flac_of_depth(bits) for bits in (12, 20, 32)},
    "tagged.flac": tagged(by_sndfile("FLAC", "PCM_16")),
    "tagged.wav": tagged(by_sndfile("WAV", "PCM_16")),
    "tagged.ogg": tagged(by_sndfile("OGG", "VORBIS")),
    "flac.ogg": by_ffmpeg("ogg", "flac"),
    "vorbis.ogg": by_sndfile("OGG", "VORBIS"),
    "sndfile.opus": by_sndfile("OGG", "OPUS", compression_level=0.9),
    "ffmpeg.opus": by_ffmpeg("ogg", "libopus"),
    "variable.mp3": by_sndfile("MP3", "MPEG_LAYER_III"),
    "constant.mp3": by_sndfile("MP3", "MPEG_LAYER_III", bitrate_mode="CONSTANT", compression_level=0.4),
    "ffmpeg.mp3": by_ffmpeg("mp3", "libmp3lame"),
    "tagged.mp3": tagged(by_sndfile("MP3", "MPEG_LAYER_III")),
    "no-length.mp3": by_ffmpeg("mp3", "libmp3lame", {"write_xing": "0"}),
    "aac.m4a": by_ffmpeg("ipod", "aac"),
    "alac.m4a": by_ffmpeg("ipod", "alac"),
    "fragments.mp4": by_ffmpeg("mp4", "aac", _FRAGMENTS, piped=True),
    "video.mp4": by_ffmpeg("mp4", "aac", video="mpeg4"),
    "opus.webm": by_ffmpeg("webm", "libopus"),
    "browser.webm": by_ffmpeg("webm", "libopus", {"live": "1"}, piped=True),
    "video.mkv": by_ffmpeg("matroska", "flac", video="mpeg4"),
    "pcm.sph": by_sndfile("NIST", "PCM_16"),
    "ulaw.sph": by_sndfile("NIST", "ULAW"),
    "pcm-shorten.sph": by_shorten("pcm"),
    "ulaw-shorten.sph": by_shorten("ulaw"),
    "piped.flac": by_ffmpeg("flac", "flac", piped=True),
    "adts.aac": by_ffmpeg("adts", "aac"),
}
# Files that end wherever their bytes do.
UNSIZED = {
    "piped.wav": by_ffmpeg("wav", "pcm_s16le", piped=True),
    "piped-float.wav": by_ffmpeg("wav", "pcm_f32le", piped=True),
    "piped-rf64.wav": by_ffmpeg("wav", "pcm_s24le", {"rf64": "always"}, piped=True),
    "piped.w64": by_ffmpeg("w64", "pcm_s16le", piped=True),
    "piped.au": by_ffmpeg("au", "pcm_s16be", piped=True),
    "unfinished.wav": unfinished(by_sndfile("WAV", "PCM_16")),
    "unfinished-ulaw.wav": unfinished(by_sndfile("WAV", "ULAW")),
}
KINDS = SIZED | UNSIZED
MONO_ONLY = ("gsm610.wav", "g721_32.wav")


@cache
def made(kind, seconds=3, rate=RATE, channels=1, seed=0):
    return KINDS[kind](sound(seconds, rate, channels, seed), rate)


def decoded_by_ffmpeg(data):
    """Float frames x channels, and the rate."""
    with av.open(io.BytesIO(data)) as file:
        to_floats = av.AudioResampler("fltp")
        frames = [each for frame in file.decode(audio=0) for each in to_floats.resample(frame)]
        return np.concatenate([frame.to_ndarray().T for frame in frames]), frames[0].sample_rate
