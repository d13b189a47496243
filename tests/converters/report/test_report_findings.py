import shutil

import pytest

from speechshards.converters import convert, info
from speechshards.loaders.core.corpus.miniature import miniature
from support.corpora import CORPORA, read_shards


def row(split, name, **values):
    return {"split": split, "id": name} | values


def findings(out, expected=False):
    return {each["kind"]: each for each in info(out).to_dict()["findings"] if each["expected"] == expected}


def ids(finding):
    return sorted(example["id"] for example in finding["examples"])


def unchecked(out):
    return {each["kind"]: each["reason"] for each in info(out).to_dict()["not_checked"]}


@pytest.mark.parametrize("corpus", CORPORA)
def test_a_sound_corpus_raises_no_alarm(shards, corpus):
    found, letters = findings(shards / corpus), {True: set(), False: set()}
    for split, rows in read_shards(shards / corpus).items():
        letters[split.startswith("train")].update(*(each["text"] for each in rows))
    assert set(info(shards / corpus).to_dict()["evaluation_only_characters"]) == letters[False] - letters[True]
    assert found.keys() <= {"evaluation_only_characters"}  # a few sentences do not hold every letter


def test_speakers_and_recordings_in_training_and_evaluation(dataset):
    found = findings(
        dataset(
            row("train", "t1", speaker_id="ann", recording_id=1),
            row("train", "t2", speaker_id="bob", recording_id=2),
            row("train", "t3"),
            row("dev", "d1", speaker_id="ann", recording_id=3),
            row("dev", "d2", speaker_id="cy", recording_id=2),
            row("test", "e1", speaker_id="ann", recording_id=3),
            row("test", "e2", speaker_id="cy"),
            row("test", "e3"),
        )
    )
    assert found.keys() == {"shared_speakers", "shared_recordings"}
    assert found["shared_speakers"]["summary"].startswith("1 speaker in both training and evaluation (2 utterances")
    assert found["shared_speakers"]["examples"] == [
        {"id": "d1", "split": "dev", "detail": "speaker ann, as is t1 in train"}
    ]
    assert ids(found["shared_recordings"]) == ["d2"]


@pytest.mark.parametrize(("shared", "other"), [([1], [1, 2]), (0.5, 1.5), ("{id} '); --", "x")])
def test_any_value_can_name_a_recording(dataset, shared, other):
    rows = [row("train", "t", recording_id=shared), row("test", "e", recording_id=shared)]
    found = findings(dataset(*rows, row("test", "f", recording_id=other), row("test", "g")))
    assert found["shared_recordings"]["examples"] == [
        {"id": "e", "split": "test", "detail": f"recording {shared}, as is t in train"}
    ]


def test_copied_audio(dataset):
    copies = [row("train", "t1", sound="x"), row("train", "t2", sound="x"), row("extra", "x1", sound="x")]
    found = findings(dataset(*copies, row("train", "t3", sound="y"), row("test", "e1", sound="y"), row("test", "e2")))
    assert found["shared_audio"]["examples"] == [{"id": "e1", "split": "test", "detail": "same audio as t3 in train"}]
    assert found["duplicated_audio"]["count"] == 2
    assert ids(found["duplicated_audio"]) in (["t1", "x1"], ["t2", "x1"])


def test_a_clean_clip_may_repeat_but_not_leak(dataset):
    rows = row("train", "t1", clean="x"), row("train", "t2", clean="x"), row("test", "e1", clean="x")
    found = findings(dataset(*rows))
    assert found.keys() == {"shared_audio"}
    assert found["shared_audio"]["summary"].startswith("1 clean_audio clip ")


@pytest.mark.parametrize(("other", "expected"), [("dev_clean_2", True), ("test_clean", False)])
def test_a_subset_of_a_split_is_expected(dataset, other, expected):
    out = dataset(row("dev_clean", "a", sound="x"), row(other, "a", sound="x"))
    assert ids(findings(out, expected)["duplicated_audio"]) == ["a"]
    assert findings(out, not expected) == {}


def test_too_much_text_is_what_makes_the_ctc_loss_infinite(dataset):
    torch = pytest.importorskip("torch")
    texts = {"fits": "ababa", "long": "ababab", "repeat": "abbab", "short_repeat": "abba", "wide": "가나다라마"}
    infinite = []
    for name, text in texts.items():
        labels = torch.tensor([[sorted(set(text)).index(each) + 1 for each in text]])
        if torch.nn.functional.ctc_loss(torch.zeros(5, 1, 8).log_softmax(2), labels, [5], [len(text)]).isinf():
            infinite.append(name)
    found = findings(dataset(*(row("train", name, text=text, seconds=0.1) for name, text in texts.items())))
    assert ids(found["too_much_text"]) == infinite == ["long", "repeat"]


def test_characters_only_in_evaluation(dataset):
    plain = [row("test", f"e{number}", text="act") for number in range(6)]
    odd = row("test", "nbsp", text="a\xa0cat"), row("test", "upper", text="a Cat"), row("test", "ko", text="똠")
    out = dataset(row("train", "t", text="a cat 가"), *plain, *odd)
    found = findings(out)["evaluation_only_characters"]
    assert found["summary"] == "2 characters only in evaluation: C U+00A0"
    assert [example["id"] for example in found["examples"]] == ["upper", "nbsp"]
    assert ids(findings(out, expected=True)["evaluation_only_characters"]) == ["ko"]


def test_empty_text_is_not_a_split_without_transcripts(dataset):
    texts = {"empty": "", "blank": " \u3000", "null": None, "fine": "a cat"}
    out = dataset(*(row("train", name, text=text) for name, text in texts.items()), row("test", "e", text=None))
    assert findings(out).keys() == {"empty_text"}
    assert ids(findings(out)["empty_text"]) == ["blank", "empty", "null"]
    assert unchecked(out)["text"].endswith("no transcripts in test.")


def test_untranscribed_training_makes_no_character_new(dataset):
    assert findings(dataset(row("train", "t", text=None), row("test", "e"))) == {}


@pytest.mark.parametrize(("split", "expected"), [("eval_clean", True), ("train", False)])
def test_ksponspeech_keeps_empty_evaluation_rows(dataset, split, expected):
    out = dataset(row(split, "a", text=""), row(split, "b"), source="ksponspeech")
    assert ids(findings(out, expected)["empty_text"]) == ["a"]


@pytest.mark.parametrize(("scheme", "kind"), [("conversation", "shared_speakers"), ("speaker", "shared_recordings")])
def test_switchboard_shares_what_its_scheme_must(corpora, tmp_path, scheme, kind):
    corpus = shutil.copytree(corpora / "swb", tmp_path / "swb")
    calls = sorted({each[2:6] for each in miniature("swb").truth})
    (corpus / "call_con_tab.csv").write_text("".join(f'{call}, "A", 1000\n{call}, "B", {call}\n' for call in calls))
    convert("swb", corpus, tmp_path / "out", splits=scheme, workers=1, progress=False)
    convert("shards", tmp_path / "out", tmp_path / "again", workers=1, progress=False)
    for out in (tmp_path / "out", tmp_path / "again"):
        assert findings(out) == unchecked(out) == {}
        assert findings(out, expected=True).keys() == {kind}


@pytest.mark.parametrize(
    ("name", "is_evaluation"),
    [("validation", True), ("eval2000", True), ("train_dev", True), ("validated", False), ("latest", False)],
)
def test_a_name_tells_the_role(dataset, name, is_evaluation):
    out = dataset(row("train_nodev", "t", speaker_id="ann"), row(name, "e", speaker_id="ann"))
    assert ("shared_speakers" in findings(out)) == is_evaluation
    assert ("overlap" in unchecked(out)) != is_evaluation


def test_missing_speakers_are_not_taken_for_a_clean_result(shards):
    assert "no speaker ids in train" in unchecked(shards / "ksponspeech")["shared_speakers"]
    assert "shared_recordings" in unchecked(shards / "ksponspeech")
    assert "without the LDC's tables" in unchecked(shards / "swb")["shared_speakers"]
