import io
import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError, load_dataset
from support.corpora import read_shards, tree, upload
from support.media import by_ffmpeg
from support.rows import plain

SRT = "1\n00:00:00,500 --> 00:00:01,500\n<i>Né, you</i>\n{\\an8}two\n\n2\n00:00:02,000 --> 00:00:04,250\n1984\n"
VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

intro
00:00.500 --> 00:01.500 align:start position:0%
<c.loud>N&eacute;,</c><00:00:00.700> you<00:00:01.000>
<b>two</b>

NOTE checked from 00:01.500
to 00:02.000

the year
00:00:02.000 --> 00:00:04.250
1984
"""
SEGMENTS = [{"start": 0.5, "end": 1.5, "text": " Né, you two"}, {"start": 2, "end": 4.25, "text": " 1984"}]
SAVED = {
    "talk.srt": SRT,
    "talk.en-GB.SRT": "\ufeff" + SRT.replace("\n", "\r\n") + "\r\n\r\n",
    "talk.ko.srt": SRT.replace("\n\n", "\n").replace(",500", ".5"),
    "talk.wav.srt": SRT.replace("\n", "\n\n"),
    "talk.vtt": VTT,
    "talk.stm": ";; a comment\ntalk 1 ann 0.5 1.5 <o,f0,female> Né, you  two\ntalk 1 bo 2 4.25 1984\n",
    "talk.json": json.dumps({"text": "all", "segments": SEGMENTS}),
    "talk.de.json": json.dumps(SEGMENTS),
    "talk.fr.json": json.dumps(
        {"chunks": [{"timestamp": [s["start"], s["end"]], "text": s["text"]} for s in SEGMENTS]}
    ),
    "talk.wav.json": json.dumps(
        {
            "transcription": [
                {"offsets": {"from": s["start"] * 1e3, "to": s["end"] * 1e3}, "text": s["text"]} for s in SEGMENTS
            ]
        }
    ),
}
EXPECTED = [(0.5, 1.5, "Né, you two"), (2, 4.25, "1984")]


@pytest.fixture
def talk(home):
    return home.audio("in/talk.wav", 6)


def cues(home, name, content, **options):
    home.write(f"in/{name}", content)
    rows = home.convert("in", overwrite=True, **options)
    return [rows[key] for key in sorted(rows)]


def spans(rows):
    return [(row["start"], row["end"], row["text"]) for row in rows]


def vtt(*captions):
    return "WEBVTT\n\n" + "".join(f"00:{a:06.3f} --> 00:{b:06.3f}\n{text}\n\n" for a, b, text in captions)


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_utterances(home, talk, name):
    home.write("in/talk.info.json", '{"title": "not subtitles"}')
    rows = cues(home, name, SAVED[name])
    assert spans(rows) == EXPECTED and not home.result.account.omissions
    np.testing.assert_equal([row["audio"] for row in rows], [talk[8000:24000], talk[32000:68000]])
    assert (rows[0]["id"], rows[0]["recording_id"]) == ("talk-00000500-00001500", "talk")


def test_voices_and_what_is_not_styling(home, talk):
    rows = cues(home, "talk.vtt", vtt((0, 1, "<v.loud Ann Li>1 &lt; 2 <unk> {sic}</v>"), (1, 2, "<v A>Hi\n<v B>Ho")))
    assert [(row["speaker_id"], row["text"]) for row in rows] == [("Ann Li", "1 < 2 <unk> {sic}"), (None, "Hi Ho")]
    assert rows[1]["raw_text"] == "<v A>Hi\n<v B>Ho"


def test_times_and_numbers_that_are_said(home, talk):
    said = "from 01:00:00,000 to 02:00:00,000"
    assert cues(home, "talk.srt", SRT.replace("1984", said))[1]["text"] == said
    assert spans(cues(home, "talk.srt", "00:01,0 --> 00:02,0\nin\n1984\n\n00:02,0 --> 00:03,0\n7\n")) == [
        (1, 2, "in 1984"),
        (2, 3, "7"),
    ]


def test_rolling_captions_give_each_line_once(home, talk):
    rolling = [(0, 1, " \nso<00:00:00.500><c> then</c>"), (1, 1.01, "so then\n "), (1.01, 2, "so then\nno")]
    rolling += [(2, 2.01, "no\n "), (2.01, 3, "no\nno"), (3, 4, "no\nend")]
    expected = [(0, 1, "so then"), (1.01, 2, "no"), (2.01, 3, "no"), (3, 4, "end")]
    assert spans(cues(home, "talk.vtt", vtt(*rolling))) == expected
    said_twice = [(0, 1, "No."), (1, 2, "No."), (2, 3, "Well.")]
    assert spans(cues(home, "talk.vtt", vtt(*said_twice))) == said_twice


def test_joining(home, talk):
    captions = vtt(
        (2, 3, "<v A>c"), (0, 1, "<v A>a"), (1, 2, "<v A>b"), (3, 4, "<v A>d"), (3, 4, "<v B>e"), (5, 6, "f")
    )
    assert [row["text"] for row in cues(home, "talk.vtt", captions)] == ["a", "b", "c", "d e", "f"]
    rows = cues(home, "talk.vtt", captions, join=3)
    assert spans(rows) == [(0, 3, "a b c"), (3, 6, "d e f")] and [row["speaker_id"] for row in rows] == ["A", None]
    assert np.array_equal(rows[1]["audio"], talk[48000:])


def test_stm_sides_are_cut_and_joined_apart(home):
    both = home.audio("in/call.wav", 4, channels=2)
    lines = ["A ann 0 1 a", "B bo 0 1 b", "A ann 1 2 IGNORE_TIME_SEGMENT_IN_SCORING", "A ann 2 3 c", "B bo 2 3 d"]
    rows = cues(home, "call.stm", "".join(f"call {line}\n" for line in lines), join=30)
    assert [(row["speaker_id"], row["text"]) for row in rows] == [("ann", "a"), ("ann", "c"), ("bo", "b d")]
    np.testing.assert_equal([rows[1]["audio"], rows[2]["audio"]], [both[32000:48000, 0], both[:48000, 1]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("talk.srt", SRT.replace("02,000 -->", "02,000 ->"), "line 7 has"),
        ("talk.srt", SRT.replace("00:00:02,000", "-00:00:02,000"), "line 7 has"),
        ("talk.srt", SRT.replace("04,250", "01,000"), "ends before it starts"),
        ("talk.srt", SRT.replace("04,250", "09,000"), "the audio ends at 6.00 s"),
        ("talk.srt", SRT.encode("utf-16"), "encoding=utf-16"),
        ("talk.srt", "Just words.", "no line of times"),
        ("talk.stm", "talk A ann 0 1 a\nother A ann 1 2 b\n", "its own file"),
        ("talk.stm", "talk A ann 0,5 1 a\n", "line 1 is not .* with times in seconds"),
        ("talk.json", SAVED["talk.json"][:-9], "not valid JSON"),
        ("talk.json", '{"chunks": [{"timestamp": [1, null], "text": "a"}]}', "segment 1 has the time None"),
    ],
)
def test_bad_subtitles_are_explained(home, talk, name, content, cause):
    with pytest.raises(DamageError, match=cause):
        cues(home, name, content)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig"])
def test_another_encoding_does_not_garble_utf_8(home, talk, saved_as):
    content = vtt((0, 1, "Un café"))
    assert spans(cues(home, "talk.vtt", content.encode("cp1252"), encoding="cp1252")) == [(0, 1, "Un café")]
    with pytest.raises(DamageError, match=r"talk\.vtt: it is UTF-8, and not cp1252"):
        cues(home, "talk.vtt", content.encode(saved_as), encoding="cp1252")


def test_what_lacks_its_partner_is_reported(home, talk):
    home.audio("in/mute.flac")
    home.write("in/lost.vtt", VTT)
    assert spans(cues(home, "talk.srt", SRT.encode("cp1252"), encoding="cp1252", subtitles=None)) == EXPECTED
    left_out = {each.id: each.reason for each in home.result.account.omissions}
    assert left_out == {"mute": "no transcript mentions it", "lost": "audio not in this copy"}


def test_several_files_of_subtitles_need_a_choice(home, talk):
    home.write("in/talk.de.vtt", vtt((0, 1, "Hallo")))
    with pytest.raises(DataError, match=r"subtitles=de\.vtt"):
        cues(home, "talk.srt", SRT)
    assert spans(cues(home, "talk.srt", SRT, subtitles="de.vtt")) == [(0, 1, "Hallo")]
    assert spans(cues(home, "talk.srt", SRT, subtitles="srt")) == EXPECTED


def test_video(home, talk):
    home.write("in/film.mkv", by_ffmpeg("matroska", "flac", video="mpeg4")(talk[:, None], 16000))
    assert np.array_equal(cues(home, "film.srt", SRT)[1]["audio"], talk[32000:68000])


def film(samples, container, codec, times):
    """At 16 kHz. `times` has the second at which each tenth of a second of the sound is played."""
    with av.open(out := io.BytesIO(), "w", container) as file:
        picture = file.add_stream("mpeg4", 5, width=32, height=32)
        sound = file.add_stream(codec, 16000, layout="mono")
        black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        file.mux(picture.encode(black) + picture.encode(None))
        for time, part in zip(times, samples.reshape(-1, 1, 1600), strict=True):
            frame = av.AudioFrame.from_ndarray(part, "s16", "mono")
            frame.sample_rate, frame.pts = 16000, round(time * 16000)
            file.mux(sound.encode(frame))
        file.mux(sound.encode(None))
    return out.getvalue()


@pytest.mark.parametrize("name", ["film.srt", "film.vtt", "film.json"])
@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mov", "alac"), ("matroska", "pcm_s16le")])
def test_captions_follow_the_picture_and_whisper_the_samples(home, talk, container, codec, name):
    home.write("in/film.mkv", film(talk, container, codec, 0.4 + np.arange(60) / 10))
    first = 32000 if name == "film.json" else 32000 - 6400
    row = cues(home, name, SAVED[name.replace("film", "talk")])[1]
    assert (row["start"], row["end"]) == (2, 4.25) and np.array_equal(row["audio"], talk[first : first + 36000])


def test_gaps_in_a_video_do_not_add_up(home, talk):
    times = np.arange(60) / 10 + np.minimum(np.arange(60), 10) * 0.05
    home.write("in/film.mkv", film(talk, "matroska", "pcm_s16le", times))
    assert np.array_equal(cues(home, "film.srt", SRT)[1]["audio"], talk[24000:60000])


@pytest.fixture
def lectures(home):
    for name in ("train/a/1", "train/b/1", "dev/2"):
        home.audio(f"lectures/{name}.flac", 5)
        home.write(f"lectures/{name}.srt", SRT)
    home.convert("lectures")
    return home.folder / "lectures"


@pytest.mark.parametrize("packing", ["zip", "gztar", "zstdtar"])
def test_an_archive_gives_what_its_folder_does(home, lectures, packing):
    recordings = {name: {row["recording_id"] for row in rows} for name, rows in read_shards(home.out).items()}
    assert recordings == {"train": {"train/a/1", "train/b/1"}, "dev": {"2"}}
    archive = shutil.make_archive(home.folder / "packed/lectures", packing, home.folder, "lectures")
    home.convert(archive, out="again")
    assert tree(home.folder / "again") == tree(home.out)


def test_an_archive_beside_its_unpacked_copy_adds_nothing(home, lectures):
    (both := home.folder / "both").mkdir()
    Path(shutil.make_archive(both / "lectures", "zstdtar", home.folder, "lectures")).rename(both / "lectures.tzst")
    shutil.copytree(lectures, both / "lectures")
    assert len(home.convert(both, out="again")) == 6


def test_buckets_and_manifests(home, lectures, bucket):
    options = {"to": ["webdataset", "lhotse", "kaldi"], "workers": 1, "progress": False}
    convert("subtitles", upload(lectures, f"{bucket}/lectures"), home.folder / "again", **options)
    np.testing.assert_equal(read_shards(home.folder / "again"), read_shards(home.out))
    with pytest.raises(DataError, match="convert subtitles"):
        convert("manifest", lectures, home.folder / "wrong")


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset(home, lectures, streaming):
    rows = load_dataset("subtitles", data_dir=lectures, split="train", streaming=streaming)
    assert plain(rows) == plain(read_shards(home.out)["train"])
    assert len(list(load_dataset("subtitles", data_dir=lectures, split="train", streaming=streaming, join=30))) == 2
