"""The rules of MLS, FLEURS, LibriTTS, LJSpeech, VCTK and AISHELL-1."""

import io
import json
from collections import Counter

import pytest
import soundfile

from speechshards.converters import verify
from speechshards.loaders import DataError, UsageError
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.corpus import pack
from support.corpora import read_shards, tree


def facts(row, keys):
    return [row[key] for key in keys.split()]


def test_mls_columns(published):
    row = published("mls").rows["1889_8890_000001"]
    assert facts(row, "text speaker_id book_id gender language") == [
        "deszcz padał na stary dach",
        "1889",
        "8890",
        "f",
        "pl",
    ]


def test_mls_limited_supervision(copy_of):
    mls = copy_of("mls").packed().convert(split=["train_10h", "train-9h", "train_1h", "train_10m_1", "dev"])
    ids = {split: sorted(row["id"] for row in rows) for split, rows in read_shards(mls.out).items()}
    assert ids["train_9h"] == ["1889_8890_000001", "6892_8920_000000"] and ids["train_10m_1"] == ["1889_8890_000002"]
    assert ids["train_10h"] == sorted(ids["train_9h"] + ids["train_1h"]) and len(ids["train_1h"]) == 2
    assert len(ids["dev"]) == 3 and not mls.skipped
    mls.change("9hr/handles.txt", lambda data: data + b"1_2_000003\n").packed()
    assert "9hr/handles.txt: train/transcripts.txt lacks 1_2_000003" in mls.refusal(split="train_9h")
    assert sum(len(json.loads(data)["keys"]) for name, data in tree(mls.out).items() if name.endswith(".clips")) == 2


def test_mls_in_opus_and_in_two_languages(copy_of, published):
    def opus(data):
        out = io.BytesIO()
        soundfile.write(out, *soundfile.read(io.BytesIO(data)), "OPUS", format="OGG")
        return out.getvalue()

    mls = copy_of("mls")
    members = {
        path.replace("polish", "polish_opus").replace(".flac", ".opus"): opus(data) if ".flac" in path else data
        for path, data in mls.members.items()
    }
    rows = mls.put({"mls_polish_opus.tar.gz": pack("a.tar.gz", members)}).convert(sampling_rate="native").rows
    assert {name: (row["rate"], len(row["audio"])) for name, row in rows.items()} == {
        name: (16000, len(truth.samples)) for name, truth in mls.truth.items()
    }
    assert (
        members["mls_polish_opus/dev/audio/7014/0140/7014_0140_000000.opus"]
        in mls.convert(audio="keep").output["dev/audio_0.tar"]
    )
    assert mls.packed().convert().output == published("mls").output  # FLAC is preferred
    mls.put({"mls_german.tar.gz": b"damage, if it were opened"})
    assert len(mls.convert(language="polish").rows) == len(mls.convert(language="PL").rows) == 12
    assert "Choose from: de, en" in mls.refusal(UsageError, language="klingon")
    assert "--set language=de" in mls.refusal(UsageError, download=True)


def test_a_transcript_too_large_to_hold(copy_of, published):
    mls = copy_of("mls").change("train/transcripts.txt", lambda data: (b" " * 60_000 + b"\n") * 600 + data)
    assert mls.packed().convert().output == published("mls").output


def test_fleurs_columns_and_languages(copy_of, published):
    rows = [row for row in published("fleurs").rows.values() if (row["split"], row["language"]) == ("train", "en_us")]
    assert sorted(facts(row, "sentence_id gender speaker_id text") for row in rows) == [
        [0, gender, None, "the ferry left at 5 she said"] for gender in "fm"
    ]
    fleurs = copy_of("fleurs").packed().put({"en_us.tar.gz": b"damage, if it were opened"}).convert(language="ko-KR")
    assert Counter(row["language"] for row in fleurs.rows.values()) == {"ko_kr": 4}
    assert "language:\n- ko\n" in (fleurs.out / "README.md").read_text()
    assert len(source_type("fleurs")(None).language_codes()) == 102


def test_fleurs_in_a_folder_that_names_no_language(copy_of):
    fleurs = copy_of("fleurs").unpacked(lambda path: "en_us" in path and path.replace("en_us", "mine"))
    assert Counter(row["language"] for row in fleurs.convert().rows.values()) == {None: 4}
    assert "folders such as en_us/" in fleurs.refusal(DataError, language="en_us")
    fleurs.packed(lambda name: "ko" in name and name)
    assert "no transcript mentions it" in fleurs.refusal()


def test_fleurs_written_by_a_csv_library(copy_of, published):
    fleurs = copy_of("fleurs").edit(
        "en_us/dev.tsv", '"The ferry left at 5," she said.', '"""The ferry left at 5,"" she said."'
    )
    assert fleurs.packed().convert().output == published("fleurs").output


def test_libritts_columns(published):
    row = published("libritts").rows["19_197_000003_000000"]
    assert facts(row, "text raw_text") == ['"Come in, Doctor Hale!', '"Come in, Dr. Hale!']
    assert facts(row, "speaker_id chapter_id gender snr") == ["19", "197", "f", 10.75]


def test_libritts_without_its_tables(copy_of, published):
    libritts = copy_of("libritts").change("19_197.trans.tsv", lambda _: None)
    libritts.change("84_847.trans.tsv", lambda data: data.partition(b"\n")[2])
    assert libritts.packed().convert().output == published("libritts").output


@pytest.mark.parametrize(("ours", "theirs"), [("librispeech", "libritts"), ("libritts", "librispeech")])
def test_relatives_with_the_same_archive_names(copy_of, published, ours, theirs):
    copy, archives = copy_of(ours), copy_of(theirs).zipped()
    assert f"/{theirs}/" in copy.put(archives).refusal(DataError).lower()
    copy.packed(lambda name: "dev" in name and name)
    assert "a relative whose archives have the same names" in copy.refusal(
        DataError, split="train-clean-100", download=True
    )
    assert "subsets passed over" in copy.convert().summary and list(copy.result.index.splits) == ["dev_clean"]
    copy.packed().put({f"other/{name}": data for name, data in archives.items()})
    assert copy.convert().output == published(ours).output and not copy.summary


def test_libritts_r_is_never_mixed_with_libritts(copy_of, published):
    libritts = copy_of("libritts").packed()
    assert "restored=true" in libritts.refusal(DataError, restored=True)
    louder = libritts.members[libritts.path("19_197_000003_000000.wav")]
    members = {
        path.replace("LibriTTS", "LibriTTS_R"): louder if ".wav" in path else data
        for path, data in libritts.archives["dev-clean.tar.gz"].items()
    }
    bad = "LibriTTS_R/dev-clean/1092/134562/1092_134562_000013_000004"
    libritts.put({"dev_clean.tar.gz": pack("a.tar.gz", members | {f"{bad}.wav": b"?", f"{bad}.normalized.txt": b"A."})})
    assert libritts.convert().output == published("libritts").output
    rows = libritts.convert(restored=True, split="dev-clean").rows
    assert len({row["duration"] for row in rows.values()}) == 1 and libritts.result.index.about.title == "LibriTTS-R"
    assert list(libritts.reasons.values()) == ["known-bad recording"]
    (download,) = source_type("libritts")(None, ["dev-clean"], {"restored": True}).downloads()
    assert download.urls[0].endswith("/141/dev_clean.tar.gz")


def test_ljspeech_quotes_swallow_no_row(published):
    rows = published("ljspeech").rows
    assert rows["LJ001-0001"]["text"] == '"The ferry left in eighteen ninety,'
    assert rows["LJ001-0002"]["text"] == 'and never came back," said Mister Müller.'
    assert rows["LJ001-0003"]["text"] == '"We counted seven herons."'


@pytest.mark.parametrize("row", ["LJ001-0004|rain fell on the old roof;", "LJ001-0004|rain|fell|on the old roof;"])
def test_ljspeech_rows_with_other_cells(copy_of, row):
    lj = copy_of("ljspeech").edit(".csv", "LJ001-0004|rain fell on the old roof;|rain fell on the old roof;", row)
    assert "metadata.csv: line 4 has" in lj.unpacked().refusal()
    assert lj.convert(skip_damaged=True).reasons["LJ001-0004"] == "damaged"


def test_vctk_microphones_and_gaps(copy_of, published):
    second, first = published("vctk"), copy_of("vctk").packed().convert(microphone=1)
    assert second.reasons == {"p280_001": "audio not in this copy", "p315_001": "published without a transcript"}
    assert first.reasons == {"p315_001": "published without a transcript"}
    assert list(first.rows["p225_001"]["audio"]) != list(second.rows["p225_001"]["audio"])
    keys = "speaker_id gender age accent region"
    assert facts(first.rows["p225_001"], keys) == ["p225", "f", 31, "English", "Southern England"]
    assert facts(first.rows["p280_001"], keys) == ["p280", "f", 27, "Unknown", "France"]
    assert facts(first.rows["s5_001"], keys) == ["s5", "f", 36, "British", None]


def test_an_unreadable_vctk_text_is_no_expected_gap(copy_of):
    vctk = copy_of("vctk").change("p225_001.txt", lambda _: b"caf\xe9").packed()
    assert "p225_001.txt: line 1 is not UTF-8" in vctk.refusal()
    assert vctk.convert(skip_damaged=True).reasons["p225_001"] == "damaged"


def test_aishell_text_and_gaps(published):
    aishell = published("aishell")
    assert facts(aishell.rows["BAC009S0723W0123"], "text speaker_id gender split") == [
        "他买了一件t恤",
        "S0723",
        "m",
        "train",
    ]
    assert aishell.reasons == {"BAC009S0002W0121": "published without a transcript"}


def test_an_aishell_transcript_that_stops_early_is_no_expected_gap(copy_of):
    aishell = copy_of("aishell").change("v0.8.txt", lambda data: data.partition(b"BAC009S0764")[0]).packed()
    assert "BAC009S0764W0121.wav: no transcript mentions it" in aishell.refusal()


def test_aishell_opens_only_the_speakers_of_a_split(copy_of):
    aishell = copy_of("aishell").change("S0723.tar.gz", lambda _: b"damage, if it were opened").packed()
    assert {row["speaker_id"] for row in aishell.convert(split="dev").rows.values()} == {
        "S0724"
    } and not aishell.skipped


@pytest.mark.parametrize(
    ("corpus", "count", "its_id", "rate", "words"),
    [
        ("ljspeech", 3, "LJ001-0007", 22050, '"forty-two line Bible" of about fourteen fifty-five,'),
        ("vctk", 2, "p226_001", 48000, "Please call Stella."),
        ("libritts", 2, "8455_210777_000067_000000", 24000, "while they sat silent."),
        ("aishell", 1, "BAC009S0724W0121", 16000, "协会分析"),
    ],
)
def test_real_files(copy_of, samples, corpus, count, its_id, rate, words):
    copy = copy_of(corpus)
    copy.data = samples / "open" / corpus
    rows = copy.convert().rows
    (file,) = (path for path in copy.data.rglob(f"{its_id}*") if path.suffix != ".txt" and "mic1" not in path.name)
    assert len(rows) == count and not copy.skipped and rows[its_id]["text"].endswith(words)
    assert rows[its_id]["rate"] == rate and list(rows[its_id]["audio"]) == list(soundfile.read(file, dtype="int16")[0])
    verify(copy.out, decode=True, workers=1, progress=False)
