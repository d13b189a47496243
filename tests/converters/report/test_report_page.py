import base64
import io
import shutil

import numpy as np
import pytest
import soundfile

from speechshards.converters import convert, info
from speechshards.loaders import DamageError
from speechshards.loaders.core.corpus import About, Omission
from support.browser import chromium
from support.corpora import CORPORA, read_shards

# Waits until every player knows its duration, or has failed.
_ARTICLES = """Promise.all([...document.querySelectorAll("article")].map(async article => ({
    id: article.querySelector("code").textContent,
    label: article.querySelector(".label").textContent,
    texts: [...article.querySelectorAll("dd")].map(text => text.textContent),
    pictures: [...article.querySelectorAll("img")].map(picture => picture.naturalHeight),
    players: await Promise.all([...article.querySelectorAll("audio")].map(async audio => {
        if (!audio.readyState && !audio.error) await new Promise(done => audio.onloadedmetadata = audio.onerror = done);
        const {x, y} = audio.getBoundingClientRect();
        return {seconds: audio.duration, src: audio.src, x, y};
    })),
})))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a folder's page, sees that it stands alone and fits, and returns its utterances."""

    def show(out, width=1100):
        page = tmp_path / "page.html"
        page.write_text(info(out).to_html(), "utf-8")
        browser.open(page, width)
        articles = browser.evaluate(_ARTICLES)
        urls = {each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")}
        assert {url for url in urls if not url.startswith("data:")} == {page.as_uri()}
        assert browser.seen("Log.entryAdded") == []  # what the page's policy blocks is told of here
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        return articles

    return show


def samples_of(player):
    return soundfile.read(io.BytesIO(base64.b64decode(player["src"].partition(",")[2])), dtype="int16")[0]


def texts(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")


@pytest.mark.parametrize("corpus", CORPORA)
def test_each_player_has_the_audio_of_its_text(show, browser, shards, corpus):
    splits, articles = read_shards(shards / corpus), show(shards / corpus, width=360)
    rows = {row["id"]: row | {"split": split} for split, rows in splits.items() for row in rows}
    assert {rows[article["id"]]["split"] for article in articles} == splits.keys()
    for article in articles:
        row = rows[article["id"]]
        clips = [row[column] for column in ("audio", "clean_audio") if column in row]
        assert article["texts"][:2] == [row["text"] or "(empty)", row["raw_text"]]
        assert article["pictures"] == [160] * len(clips)
        for player, clip in zip(article["players"], clips, strict=True):
            assert player["seconds"] == pytest.approx(row["duration"], abs=1e-3)
            assert np.array_equal(samples_of(player), clip)
    is_licensed = "This page holds licensed audio" in texts(browser, "header")[0]
    assert is_licensed == (corpus in ("swb", "ksponspeech"))


def test_a_pair_lies_side_by_side_and_plays(show, browser, shards):
    noisy, clean = show(shards / "voicebank")[0]["players"]
    assert noisy["y"] == clean["y"] and noisy["x"] < clean["x"]
    assert texts(browser, ".players figcaption")[:2] == ["Noisy, 0 to 8 kHz", "Clean, 0 to 8 kHz"]
    play = """new Promise(done => {
        const audio = document.querySelector("audio");
        audio.onended = () => done(audio.currentTime);
        audio.play();
    })"""
    assert browser.evaluate(play) == pytest.approx(noisy["seconds"], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "to", "in_place"),
    [("voicebank", "nemo", False), ("swb", "deepspeech", False), ("librispeech", "nemo", True)],
)
def test_manifests_alone_are_played_from_checked_files(show, corpora, shards, tmp_path, corpus, to, in_place):
    source = corpora / corpus
    if in_place:
        for archive in source.glob("*.tar.gz"):
            shutil.unpack_archive(archive, source := tmp_path / "unpacked", filter="data")
    convert(corpus, source, tmp_path / "out", to=to, in_place=in_place, workers=1, progress=False)
    rows = {row["id"]: row for rows in read_shards(shards / corpus).values() for row in rows}
    for article in (articles := show(tmp_path / "out")):
        assert np.array_equal(samples_of(article["players"][0]), rows[article["id"]]["audio"])
    (file,) = (path for kind in ("wav", "flac") for path in tmp_path.rglob(f"{articles[0]['id']}.{kind}"))
    soundfile.write(file, rows[articles[0]["id"]]["audio"][::-1], 16000)
    with pytest.raises(DamageError, match=f"{file.name}.*does not match the index"):
        info(tmp_path / "out").to_html()


def test_charts_characters_and_findings(show, browser, dataset):
    rows = [("usual", 1, "a cat", "ann"), ("fast", 0.5, "a cat a cat", "ann"), ("slow", 2, "a", "bob")]
    train = [
        {"split": "train", "id": name, "seconds": s, "text": text, "speaker_id": who} for name, s, text, who in rows
    ]
    articles = show(dataset(*train, {"split": "test", "id": "odd", "text": "a cab", "speaker_id": "cy"}))
    chosen = [(article["label"], article["id"]) for article in articles[:3]]
    assert chosen == [("Typical length", "usual"), ("Fastest speech", "fast"), ("Slowest speech", "slow")]
    assert texts(browser, "rect title")[:8] == [
        *(f"{span} seconds: 1 utterance" for span in ("0.5 to 0.55", "1 to 1.05", "1.95 to 2")),
        *(f"{span} characters/s: 1 utterance" for span in ("0 to 0.6", "4.8 to 5.4", "21.6 to 22.2")),
        "bob: 2.0 s",
        "ann: 1.5 s",
    ]
    assert texts(browser, ".characters b") == ["b", "space", "a", "c", "t"]
    assert texts(browser, ".unseen b") == ["b"]
    assert texts(browser, ".warning li") == ["odd in test: has b (U+0062)"]
    assert "Check its licence" in texts(browser, ".notice")[0]


def test_markup_in_the_data_stays_text(show, browser, dataset):
    odd = """"'></title></style></code><script>window.ran=1</script><i id=x><img src=y onerror=window.ran=1>&lt;<!--"""
    row = {"speaker_id": odd, "raw_text": odd + "w" * 200, "recording_id": odd, odd: odd}
    rows = [row | {"split": "train", "id": f"t{odd}"}, row | {"split": "dev", "id": f"d{odd}", "text": odd}]
    about = About(title=odd, credit=odd, license=odd, license_url="javascript:window.ran=1")
    articles = show(dataset(*rows, Omission(odd, "dev", odd), about=about), width=360)
    assert (articles[1]["id"], articles[1]["texts"]) == (f"d{odd}", [odd, row["raw_text"]])
    assert texts(browser, "h1") == texts(browser, "code.line") == [odd]
    assert texts(browser, "script, i, a, [onerror]") == []
    assert browser.evaluate("window.ran") is None


def test_silent_tiny_and_long_audio_without_text_or_speakers(show, browser, dataset):
    rows = {"tiny": {"seconds": 0.001}, "silent": {"sound": "silence"}, "long": {"seconds": 31}}
    articles = show(dataset(*({"split": "all", "id": name, "text": None} | row for name, row in rows.items())))
    seconds = {article["id"]: article["players"][0]["seconds"] for article in articles}
    assert seconds == pytest.approx({"tiny": 0.001, "silent": 0.5, "long": 30})
    assert "the first 30 play" in texts(browser, "article")[2]
    assert texts(browser, ".chart b") == ["Duration"]


def test_a_spectrogram_shows_a_tone_at_its_time_and_pitch(show, browser, dataset):
    time = np.arange(16000) / 16000
    tone = (8000 * np.sin(2 * np.pi * 2000 * time) * (time > 0.5)).astype(np.int16)
    show(dataset({"split": "train", "id": "tone", "sound": tone, "clean": tone // 30}))
    peaks = []
    for number in range(2):
        brightness = f"""(async () => {{
            const image = await createImageBitmap(document.images[{number}]);
            const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
            canvas.drawImage(image, 0, 0);
            const column = x => [...canvas.getImageData(x * image.width, 0, 1, image.height).data];
            return [0.25, 0.75].map(x => column(x).filter((_, byte) => byte % 4 == 1));
        }})()"""
        before, during = np.array(browser.evaluate(brightness))
        assert np.ptp(before) == 0
        assert during.argmax() / len(during) == pytest.approx(1 - 2000 / 8000, abs=0.02)
        peaks.append(during.max())
    assert peaks[0] > peaks[1]
