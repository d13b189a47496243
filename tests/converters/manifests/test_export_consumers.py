import json
import re
import shutil

import numpy as np
import pytest

from speechshards.converters import verify
from speechshards.converters.manifests.deepspeech import english
from speechshards.loaders import DataError, register
from speechshards.loaders.core.format.sample import sample_key
from speechshards.loaders.swb.text import normalize
from support.consumers import READERS, kaldi, lines, nemo_tarred
from support.corpora import CORPORA, read_shards
from support.material import AWKWARD_TEXTS, EVERY_FORMAT, IN_SHARDS, Spoken, export, not_held, tone


def assert_same(heard, rows, name, left_out=()):
    rows = sorted((row for row in rows if row["id"] not in left_out), key=lambda row: row["id"])
    if name == "kaldi":
        heard = {next(row["id"] for row in rows if key.endswith(row["id"])): each for key, each in heard.items()}
    assert sorted(heard) == [row["id"] for row in rows]
    for row in rows:
        text, samples, seconds, clean = heard[row["id"]]
        assert np.array_equal(samples, row["audio"])
        assert seconds in (None, len(samples) / 16000)
        assert clean is None or np.array_equal(clean, row["clean_audio"])
        if name == "deepspeech" and row["text"].isascii():
            assert text.split() == row["text"].lower().replace("-", " ").split()
        else:
            assert text == row["text"]


@pytest.mark.parametrize("name", EVERY_FORMAT)
@pytest.mark.parametrize("corpus", CORPORA)
def test_the_consumer_hears_what_the_shards_hold(corpus, name, exported, shards):
    for split, rows in read_shards(shards / corpus).items():
        heard = READERS[name](exported / corpus, split)
        assert_same(heard, rows, name, not_held(exported / corpus, name))
        assert list(heard) == sorted(heard)
        has_pairs = corpus == "voicebank" and name in ("speechbrain-json", "nemo", "lhotse", "audiofolder")
        assert all((each.clean is not None) == has_pairs for each in heard.values())


@pytest.mark.parametrize("name", IN_SHARDS)
@pytest.mark.parametrize("corpus", CORPORA)
def test_shards_are_read_in_place(corpus, name, exported):
    out = exported / "in-place" / corpus
    for split, rows in read_shards(out).items():
        assert_same(READERS[name](out, split), rows, name)
    assert not [*out.rglob("*.flac"), *out.rglob("*.wav")]


@pytest.mark.parametrize("name", ["speechbrain-csv", "speechbrain-json", "nemo", "lhotse", "fairseq"])
def test_source_files_are_read_in_place(name, unpacked, shards, tmp_path):
    export("librispeech", unpacked, tmp_path / "first", to=name, in_place=True)
    out = (tmp_path / "first").rename(tmp_path / "moved")
    assert_same(READERS[name](out, "dev_clean"), read_shards(shards / "librispeech")["dev_clean"], name)
    assert not list(out.rglob("*.flac"))
    verify(out, workers=1)


@pytest.mark.parametrize("audio", ["flac", "wav"])
def test_nemo_with_shards_gets_both_manifests(audio, corpora, tmp_path):
    export("voicebank", corpora / "voicebank", tmp_path, to=["nemo", "webdataset"], shard_size="200kB", audio=audio)
    rows = read_shards(tmp_path)["train"]
    assert list(nemo_tarred(tmp_path, "train")) == [row["id"] for row in rows]
    assert_same(nemo_tarred(tmp_path, "train"), rows, "nemo")
    assert (tmp_path / "nemo" / "train.json").exists()
    assert_same(READERS["nemo"](tmp_path, "train"), rows, "nemo")


@pytest.mark.parametrize("name", ["deepspeech", "speechbrain-csv", "speechbrain-json", "nemo", "audiofolder"])
def test_relative_paths_survive_a_move(name, corpora, shards, tmp_path):
    export("librispeech", corpora / "librispeech", tmp_path / "first", to=[name, "audiofolder"], split="dev_clean")
    out = (tmp_path / "first").rename(tmp_path / "moved")
    assert_same(READERS[name](out, "dev_clean"), read_shards(shards / "librispeech")["dev_clean"], name)


LINE_BREAKS = {"newline", "return", "separator"}
NO_TEXT = {"empty", "null"}
CANNOT_HOLD = {
    "deepspeech": LINE_BREAKS | NO_TEXT,
    "speechbrain-csv": {"dollar"} | NO_TEXT,
    "kaldi": {"reserved"} | LINE_BREAKS | NO_TEXT,
    "fairseq": {"pipe"} | LINE_BREAKS | NO_TEXT,
}


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_text_stays_text_or_is_recorded(name, exported):
    heard = READERS[name](exported / "awkward", "train")
    assert not_held(exported / "awkward", name).keys() == CANNOT_HOLD.get(name, set())
    kept = {key: text for key, text in AWKWARD_TEXTS.items() if key not in CANNOT_HOLD.get(name, ())}
    if name in ("kaldi", "fairseq"):
        kept = {key: " ".join(text.split()) for key, text in kept.items()}
    assert {each.samples.tobytes(): each.text for each in heard.values()} == {
        tone(key).tobytes(): text for key, text in kept.items()
    }
    if name != "kaldi":
        assert set(heard) == set(map(sample_key, kept) if name in ("deepspeech", "fairseq") else kept)


def test_files_have_the_names_that_recipes_expect(exported):
    def names(folder):
        return {path.name for path in (exported / folder).iterdir()} - {
            "speechshards-license.json",
        }

    assert names("swb/deepspeech") == {"swb-train.csv", "swb-dev.csv", "swb-test.csv", "alphabet.txt"}
    assert names("librispeech/deepspeech") > {"librivox-train-clean-100.csv", "librivox-dev-clean.csv"}
    assert names("librispeech/kaldi/dev_clean") == {"wav.scp", "text", "utt2spk", "spk2utt", "utt2dur", "spk2gender"}
    assert lines(exported / "swb/deepspeech/alphabet.txt") == list(" 'abcdefghijklmnopqrstuvwxyz")
    header, first, *_ = lines(exported / "swb/speechbrain-csv/dev.csv")
    assert header == "ID,duration,wav,spk_id,wrd" and first.split(",")[2].startswith("$data_root/")


def test_voicebank_has_the_fields_of_its_recipes(exported, shards):
    entries = json.loads((exported / "voicebank/speechbrain-json/test.json").read_text("utf-8"))
    for row in read_shards(shards / "voicebank")["test"]:
        assert list(entries[row["id"]]) == ["noisy_wav", "clean_wav", "length", "words", "phones"]
        assert entries[row["id"]]["clean_wav"].startswith("{data_root}/")


def test_equal_neighbouring_phones_are_merged(corpora, tmp_path):
    shutil.unpack_archive(corpora / "voicebank/noisy_testset_wav.zip", tmp_path / "in")
    shutil.unpack_archive(corpora / "voicebank/clean_testset_wav.zip", tmp_path / "in")
    for path in (tmp_path / "in").glob("noisy*/*.wav"):
        (tmp_path / "in" / f"{path.stem}.txt").write_text("Big game.")
    export("voicebank", tmp_path / "in", tmp_path / "out", to="speechbrain-json")
    entries = json.loads((tmp_path / "out/speechbrain-json/test.json").read_text())
    assert {entry["phones"] for entry in entries.values()} == {"B IH G EY M"}


def test_deepspeech_keeps_english_to_its_alphabet(tmp_path):
    texts = {
        "a": "Uh-huh, it\u2019s a CAF\u00c9!",
        "b": "[laughter] y- yes",
        "digit": "the 401k",
        "and": "at&t",
        "slash": "and/or",
        "nothing": "...",
    }
    result = export(Spoken(texts, language="en"), tmp_path, to=["deepspeech", "nemo"])
    heard = READERS["deepspeech"](tmp_path, "train")
    assert {key: each.text for key, each in heard.items()} == {"a": "uh huh it's a cafe", "b": "y yes"}
    assert not_held(tmp_path, "deepspeech").keys() == {"digit", "and", "slash", "nothing"}
    assert len(READERS["nemo"](tmp_path, "train")) == len(texts)
    assert any(line.startswith("Left out of deepspeech: 3") for line in result.account.summary())


def test_deepspeech_transcripts_equal_the_old_importers(samples):
    compared = 0
    for path in samples.rglob("sw*-trans.text"):
        for tokens in (line.split()[3:] for line in path.read_text().splitlines()):
            if not re.search(r"[\d(<\[\]&*{]", raw := " ".join(tokens)):
                spaced = re.sub(" +", " ", re.sub("[-_]", " ", raw))
                assert english(normalize(tokens, tags=False)) == re.sub('[.,;?!:"]', "", spaced).strip().lower()
                compared += 1
    assert compared > 2000


@pytest.mark.parametrize("seed", range(12))
def test_kaldi_order_holds_for_any_speakers(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def word():
        return "".join(rng.choice(list("a1-_+= é"[: 3 + seed % 6]), rng.integers(1, 4)))

    speakers = {word(): word() if rng.random() < 0.8 else None for _ in range(4 + 3 * seed)}
    export(Spoken(dict.fromkeys(speakers, "words"), speakers), tmp_path, to="kaldi")
    heard = kaldi(tmp_path, "train")
    assert sorted(each.samples.tobytes() for each in heard.values()) == sorted(tone(key).tobytes() for key in speakers)


def test_kaldi_adds_a_prefix_only_where_there_is_none(tmp_path):
    speakers = {"1_a": "1", "10_a": "10", "2-a": "2", "alone": None}
    export(Spoken(dict.fromkeys(speakers, "words"), speakers), tmp_path, to="kaldi")
    assert lines(tmp_path / "kaldi/train/utt2spk") == ["1-1_a 1", "10-10_a 10", "2-a 2", "alone alone"]


@pytest.mark.parametrize(
    ("name", "folder"),
    [("kaldi", "a|b"), ("kaldi", "a\nb"), ("fairseq", "a\tb"), ("fairseq", "a:b"), ("lhotse", "a?b")],
)
def test_a_path_that_the_consumer_would_misread_is_refused(name, folder, tmp_path):
    with pytest.raises(DataError, match=f"{name} can hold none .* path"):
        export(Spoken({"a": "words"}), tmp_path / folder, to=[name, "webdataset"], in_place=name != "kaldi")
    assert not (tmp_path / folder).exists()


def test_audiofolder_loads_by_name_with_its_types(tmp_path):
    import datasets

    extras = {"a": {"note": "2020-01-01", "file_name": "a.mp3"}, "b": {}}
    export(Spoken({"a": "007", "b": None}, splits={"b": "test"}, extras=extras), tmp_path, to="audiofolder")
    register()
    loaded = datasets.load_dataset("audiofolder", data_dir=str(tmp_path / "audiofolder"))
    (a,), (b,) = loaded["train"], loaded["test"]
    assert (a["text"], a["note"], a["file_name_"], b["text"], b["note"]) == ("007", "2020-01-01", "a.mp3", None, None)
    assert np.array_equal(b["audio"]["array"] * 32768, tone("b"))


def test_every_format_carries_the_licence(exported):
    for name in EVERY_FORMAT:
        sidecar = json.loads((exported / "swb" / name / "speechshards-license.json").read_text("utf-8"))
        assert sidecar["source"] == "swb" and sidecar["about"]["restricted"] is True


def test_lhotse_gets_each_row_s_language_where_there_are_several(tmp_path):
    import lhotse

    extras = {"a": {"language": "de"}, "b": {"language": "fr"}}
    export(Spoken({"a": "ja", "b": "oui"}, extras=extras), tmp_path, to="lhotse")
    (cuts,) = tmp_path.rglob("*_cuts_train.jsonl.gz")
    assert [cut.supervisions[0].language for cut in lhotse.load_manifest(cuts)] == ["de", "fr"]
