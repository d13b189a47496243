"""Cases written out here are model-written. Those that take `samples` come from the real transcripts."""

import json
import random
import re
import unicodedata

import pytest

from speechshards.loaders.ksponspeech import text as korean
from speechshards.loaders.swb import text as isip
from speechshards.loaders.voicebank import text as vctk


@pytest.mark.parametrize(
    ("raw", "plain", "tagged"),
    [
        ("we saw Denver on TV", "we saw denver on tv", None),
        ("[noise] so [laughter] [vocalized-noise]", "so", "[noise] so [laughter] [vocalized-noise]"),
        ("<b_aside> put it down <e_aside> sorry", "put it down sorry", None),
        ("bro[ken]- -[a]gain -[um]bre[lla]- i-", "bro- -gain -bre- i-", None),
        ("[libary/library] {snacky} about_1 them_1's", "libary snacky about them's", None),
        ("[laughter-stop] [laughter-sto[p]-] [laughter-sto[p]]-", "stop sto- sto-", None),
        ("[laughter-{snacky}] [laughter-okay_1] [lib[ary]-/library]", "snacky okay lib-", None),
        ("24/7 B&B 3-D uh-oh", "24/7 b&b 3-d uh-oh", None),
        ("ele[ph]an[t]-", "ele-an-", None),
    ],
)
def test_switchboard_words(raw, plain, tagged):
    assert isip.normalize(raw.split(), tags=False) == plain
    assert isip.normalize(raw.split(), tags=True) == (tagged or plain)


def test_switchboard_agrees_with_kaldi_but_for_its_bug(samples):
    rows = [line.split("\t") for line in (samples / "swb/ms98_markup_tokens.tsv").read_text().splitlines()[1:]]
    ours = {token: isip.normalize([token], tags=True) for token, _, _ in rows}
    assert len(rows) == 5329
    assert {token: ours[token] for token, _, kaldi in rows if ours[token] != kaldi.lower()} == {
        "ammu[n]it[ion]-": "ammu-it-"
    }


@pytest.mark.parametrize(
    ("raw", "orthographic", "phonetic"),
    [
        ("o/ 음/ 내+ 내일 올* 거야? u/ l/", "음 내 내일 올 거야", None),
        ("응, 알았어! b/n/ 그래...", "응 알았어 그래", None),
        ("응,알았어.그래", "응 알았어 그래", None),
        ("(2.5)/(이 점 오)배야.", "2.5배야", "이 점 오배야"),
        ("(2/5)/(오 분의 이), (12,000원)/(만 이천 원).", "2/5 12,000원", "오 분의 이 만 이천 원"),
        ("(1+1)/(원 플러스 원) (3*4)/(삼 곱하기 사)", "1+1 3*4", "원 플러스 원 삼 곱하기 사"),
        ("(2)/(이)+(2)/(이)/(3)/(삼)", "2 2 3", "이 이 삼"),
        ("(-3)/(영하 삼) (9:30)/(아홉 시 반) .5", "-3 9:30 .5", "영하 삼 아홉 시 반 .5"),
        ("[010][1234]", "010 1234", None),
        ("(A/S)/(에이에스) 맡겼어", "A/S 맡겼어", "에이에스 맡겼어"),
        ("(PC)/(피씨)b/ (n)/(엔)/ hello/", "PC n hello", "피씨 엔 hello"),
        ("(딱)(5분)/(오 분)", "딱5분", "딱오 분"),
        ("(5분)(오 분) (6분):(육 분)", "5분 6분", "오 분 육 분"),
        ("(5분/(오 분) 6분)/(육 분) (7분)/칠 분)", "5분 6분 7분", "오 분 육 분 칠 분"),
        ("U.S.A. 갔어.", "U.S.A. 갔어", None),
        (unicodedata.normalize("NFD", "한글"), "한글", None),
        ("b/ u/.", "", None),
    ],
)
def test_korean_without_punctuation(raw, orthographic, phonetic):
    assert korean.normalize(raw, "orthographic", False) == orthographic
    assert korean.normalize(raw, "phonetic", False) == (phonetic or orthographic)


def test_korean_with_punctuation():
    assert korean.normalize("어/, 정말+? 웃긴다 l/.", "orthographic", True) == "어, 정말? 웃긴다."
    assert korean.normalize("l/.", "orthographic", True) == ""


def test_korean_markup_in_any_order_keeps_the_words():
    tokens = {"가다": "가다", "어/": "어", "나+": "나", "별*": "별", "b/": "", "u/": "", "좋아.": "좋아", "왜?": "왜"}
    tokens |= {f"({number})/(얼마){end}": number for number in ("7", "0.25", "3/4", "1,000") for end in ("", *"+/*.,")}
    rng = random.Random(0)
    for _ in range(500):
        line = rng.choices(list(tokens), k=6)
        assert korean.normalize(" ".join(line), "orthographic", False).split() == [tokens[t] for t in line if tokens[t]]


def test_korean_reference_cases(samples):
    lines = (samples / "ksponspeech/normalization_cases.jsonl").read_text("utf-8").splitlines()
    assert len(lines) > 30
    for case in map(json.loads, lines):
        for side in ("orthographic", "phonetic"):
            assert korean.normalize(case["raw"], side, True) == case[side], case["case"]
            words = [word if word == "D.C." else word.rstrip(".,?!") for word in case[side].split()]
            assert korean.normalize(case["raw"], side, False) == " ".join(words), case["case"]


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("It was red.He left.", "IT WAS RED HE LEFT"),
        ("A hand-to-hand fight - at last !  )", "A HAND TO HAND FIGHT AT LAST"),
        ('"I don\'t know , he said."', "I DON'T KNOW HE SAID"),
        ("The girls' coats aren\N{RIGHT SINGLE QUOTATION MARK}t here.", "THE GIRLS' COATS AREN'T HERE"),
        ("He said 'no thanks' twice.", "HE SAID NO THANKS TWICE"),
    ],
)
def test_voicebank_words(raw, text):
    assert vctk.normalize(raw) == text


@pytest.fixture(scope="module")
def lexicon():
    return vctk.Lexicon.built_in()


def test_built_in_lexicon(lexicon):
    words = ("I'M", "DON'T", "ADVERTS", "NOTAWORD")
    assert list(map(lexicon.pronounce, words)) == ["AY M", "D OW N T", "AE D V ER T S", None]
    assert len(vctk.PHONES) == 39


def test_every_voicebank_word_has_valid_phones(samples, lexicon):
    files = (samples / "voicebank/transcripts").glob("*.tsv")
    lines = [line.partition("\t")[2] for file in files for line in file.read_text().splitlines()]
    assert len(lines) == 12396
    for line in lines:
        assert vctk.normalize(line).split() == re.findall("[A-Z']+", line.upper())
    for word in {word for line in lines for word in vctk.normalize(line).split()}:
        assert set((lexicon.pronounce(word) or "?").split()) <= vctk.PHONES, word
