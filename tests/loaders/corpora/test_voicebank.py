from collections import defaultdict

import numpy as np
import pytest
import soundfile

from speechshards.converters import verify
from speechshards.loaders import DataError, StorageError, UsageError
from speechshards.loaders.core.audio import encode


def speakers(voicebank):
    found = defaultdict(set)
    for row in voicebank.rows.values():
        found[row["split"]].add(row["speaker_id"])
    return {split: " ".join(sorted(names)) for split, names in found.items()}


def with_56_speakers(voicebank):
    def renamed(text):
        for old, new in {"28spk": "56spk", "p226": "p234", "p287": "p237", "p227": "p376"}.items():
            text = text.replace(old, new)
        return text

    for name, members in list(voicebank.archives.items()):
        if "28spk" in name:
            kept = (path for path in members if any(speaker in path for speaker in ("p226", "p287", "p227")))
            voicebank.archives[renamed(name)] = {renamed(path): members[path] for path in kept}
    voicebank.archives["logfiles.zip"]["log_trainset_56spk.txt"] = b"p376_001 ssn 15\n"
    return voicebank


def test_columns(voicebank):
    voicebank.change("p232_001.txt", lambda _: b"I'm blue.Big game )\n")
    voicebank.change("log_testset.txt", lambda _: b"p232_001 psquare 1.750000e+01\n")
    row = voicebank.packed().convert().rows["p232_001"]
    expected = {"text": "I'M BLUE BIG GAME", "raw_text": "I'm blue.Big game )", "speaker_id": "p232"}
    expected |= {"phones": "AY M B L UW B IH G G EY M", "noise": "psquare", "snr": 17.5}
    assert {key: row[key] for key in expected} == expected


def test_speaker_sets(voicebank):
    with_56_speakers(voicebank).packed()
    test = {"test": "p232 p257"}
    assert speakers(voicebank.convert()) == {"train": "p227 p228 p230 p231", "valid": "p226 p287"} | test
    assert speakers(voicebank.convert(speakers=56)) == {"train": "p376", "valid": "p234 p237"} | test
    assert voicebank.rows["p376_001"]["noise"] == "ssn"
    assert speakers(voicebank.convert(speakers="all"))["train"] == "p227 p228 p230 p231 p234 p237 p376"
    assert speakers(voicebank.convert(speakers="all", valid_speakers="p376, p228"))["valid"] == "p228 p376"
    assert speakers(voicebank.convert(valid_speakers="")).keys() == {"train", "test"}


def test_a_copy_of_the_other_set_is_not_passed_over_in_silence(voicebank):
    with_56_speakers(voicebank).packed(lambda name: None if "28spk" in name else name).convert()
    assert "sets for speakers=28 with no audio in this copy: trainset_28spk" in voicebank.summary


@pytest.mark.parametrize("speaker", ["p232", "p234", "p999", "226"])
def test_valid_speakers_must_be_training_speakers(voicebank, speaker):
    assert f"{speaker} is not a training speaker" in voicebank.refusal(UsageError, valid_speakers=speaker)


def test_logs_and_transcripts_are_optional(voicebank):
    rows = voicebank.packed(lambda name: name if "wav" in name else None).convert().rows
    assert len(rows) == 24
    assert {row[key] for row in rows.values() for key in ("text", "raw_text", "phones", "noise", "snr")} == {None}
    rows = voicebank.packed(lambda name: name if "test" in name else None).convert().rows
    assert {row["split"] for row in rows.values() if row["text"]} == {"test"}


def test_unknown_words_are_listed(voicebank):
    voicebank.change("p232_001.txt", lambda _: b"The blorptan, the snerkle, the frabjoid and the wuzzet.")
    rows = voicebank.packed().convert().rows
    assert [name for name, row in rows.items() if row["phones"] is None] == ["p232_001"]
    assert "BLORPTAN, FRABJOID, SNERKLE, WUZZET" in voicebank.summary


@pytest.mark.parametrize(
    "content",
    [
        b"!SIL SIL\n<UNK> SPN\nRED  R EH1 D\nRED  R IY1 D\nWUZZET\tW AH1 Z IH0 T\n",
        b";;; CMUdict\nD\xc9J\xc0  D EY2 JH AA1\nRED  R EH1 D\nRED(1)  R IY1 D\nWUZZET  W AH1 Z IH0 T\n",
        b"\xef\xbb\xbfred R EH1 D # a colour\r\nred(2) R IY1 D\r\n\r\nwuzzet W AH1 Z IH0 T ",
    ],
    ids=["LibriSpeech", "CMUdict 0.7b", "CMUdict"],
)
def test_own_lexicon(voicebank, tmp_path, content):
    (tmp_path / "lexicon.txt").write_bytes(content)
    voicebank.change("p232_001.txt", lambda _: b"Red wuzzet.").packed()
    rows = voicebank.convert(lexicon=tmp_path / "lexicon.txt", split="test").rows
    assert rows["p232_001"]["phones"] == "R EH D W AH Z IH T"
    assert not any(str(tmp_path).encode() in data for data in voicebank.output.values())


def test_bad_lexicon(voicebank, tmp_path):
    path = tmp_path / "lexicon.txt"
    assert "lexicon.txt: not found" in voicebank.packed().refusal(StorageError, lexicon=path)
    path.write_text("RED R EH D\nHALF H AE F\n")
    assert "lexicon.txt: line 2 is not a word and its ARPAbet phones" in voicebank.refusal(DataError, lexicon=path)


def test_resampling_keeps_pairs_aligned_and_level_and_adds_no_aliases(voicebank):
    def tone(hertz, rate):
        return 8000 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)

    clean, noisy = tone(1000, 48000), 3 * tone(1000, 48000) + tone(9000, 48000)
    for side, samples in {"clean": clean, "noisy": noisy}.items():
        voicebank.put({f"test/{side}/p232_001.wav": encode(samples.round().astype(np.int16), 48000, "wav")})
    row = voicebank.convert().rows["p232_001"]
    assert np.abs(row["clean_audio"] - tone(1000, 16000))[200:-200].max() <= 1
    assert np.abs(row["audio"] - 3 * tone(1000, 16000))[200:-200].max() <= 1


@pytest.mark.parametrize(("folder", "rate", "pairs"), [("voicebank_48k", 48000, 15), ("voicebank_16k", 16000, 13)])
def test_real_files(voicebank, samples, folder, rate, pairs):
    voicebank.data = samples / "voicebank" / folder
    rows = voicebank.convert(sampling_rate="native").rows
    assert len(rows) == pairs and not voicebank.skipped
    for name, row in rows.items():
        assert row["rate"] == rate and row["phones"] and bool(row["noise"]) == (rate == 48000)
        for side, column in {"noisy": "audio", "clean": "clean_audio"}.items():
            (path,) = voicebank.data.glob(f"{side}*/{name}.wav")
            assert np.array_equal(row[column], soundfile.read(path, dtype="int16")[0])
    verify(voicebank.out, decode=True, workers=1, progress=False)


def test_real_files_of_both_rates_with_a_real_lexicon(voicebank, samples):
    voicebank.data = samples / "voicebank"
    voicebank.convert(lexicon=next(voicebank.data.glob("lexicon/librispeech*")))
    assert voicebank.rows.keys() == {path.stem for path in voicebank.data.rglob("*.wav")}
    unknown = voicebank.summary.partition("lacks a word: ")[2].splitlines()[0].split(", ")
    assert min(unknown) > "LIB"  # where this excerpt ends
    verify(voicebank.out, decode=True, workers=1, progress=False)
