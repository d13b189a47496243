import io
import re
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from speechshards.loaders import DataError, UsageError
from speechshards.loaders.corpus import sphere
from speechshards.loaders.swb import splits
from support.corpora import tree

CALLS = ("2001", "2003", "2005", "2007", "4019", "4548")
TELEPHONE = "5550100199"
# Invented rows in the LDC's format. Each caller is on side B of one call and side A of the next.
TABLES = {
    "call_con_tab.csv": "".join(
        f'{call}, "{side}", {1001 + number + (side == "B")}, "{TELEPHONE}", 5, UNK, "a remark, with a comma", "Y"\n'
        for number, call in enumerate(CALLS)
        for side in "AB"
    ),
    "caller_tab.csv": "".join(
        f'{caller}, {caller % 3 or ""}, "N", "{"FEMALE" if caller % 2 else "MALE"}", 1960, "NEW ENGLAND", 2, 0\n'
        for caller in range(1001, 1008)
    ),
}
CONV_TAB = "".join(f'{call}, "Y", {1001 + n}, {1002 + n}, UNK, 0, "910304", , , ""\n' for n, call in enumerate(CALLS))


def add_tables(swb, tables=TABLES):
    swb.put({f"docs/{name}": text.encode() for name, text in tables.items()})
    return swb


def renumber(swb, old, new):
    for name, members in swb.archives.items():
        swb.archives[name] = {
            path.replace(old, new): data.replace(f"sw{old}".encode(), f"sw{new}".encode())
            for path, data in members.items()
        }
    return swb


def splits_of(swb, column):
    return {(row[column], row["split"]) for row in swb.rows.values()}


def test_columns(swb):
    swb.change("2005B-ms98-a-trans.text", lambda _: b"sw2005B-ms98-a-0007 1.000125 2.5 [noise] Oh y[es]- \n")
    row = swb.packed().convert().rows["sw2005B-ms98-a-0007"]
    expected = {"text": "oh y-", "raw_text": "[noise] Oh y[es]-", "speaker_id": "sw2005B", "gender": None}
    expected |= {"conversation_id": "2005", "channel": "B", "start": 1.000125, "end": 2.5, "words": None}
    assert {key: row[key] for key in expected} == expected
    assert len(row["audio"]) == 2 * (20000 - 8001)  # 1.000125 * 8000 is just under 8001
    assert swb.convert(tags=True).rows["sw2005B-ms98-a-0007"]["text"] == "[noise] oh y-"


def test_default_split_does_not_depend_on_the_discs(swb):
    whole = splits_of(swb.packed().convert(), "conversation_id")
    assert len(whole) == len(CALLS)
    for call in CALLS[:3]:
        swb.change(f"{call}.sph", lambda _: None)
    assert splits_of(swb.packed().convert(), "conversation_id") == {pair for pair in whole if pair[0] in CALLS[3:]}
    assert Counter(swb.reasons.values()) == {"no words": 12, "audio not in this copy": 18}


def test_default_split_is_pinned_and_in_proportion():
    assigned = [splits.assign("conversation", str(call), "", 0) for call in range(2001, 4941)]
    shares = {name: count / len(assigned) for name, count in Counter(assigned).items()}
    assert shares == pytest.approx({"train": 0.64, "dev": 0.16, "test": 0.2}, abs=0.02)
    assert " ".join(assigned[:8]) == "dev train test dev train train train train"


def test_no_splits(swb):
    assert {row["split"] for row in swb.packed().convert(splits="none").rows.values()} == {"train"}
    assert "Choose from: train." in swb.refusal(UsageError, splits="none", split="dev")


def test_kaldi_counts_noise_but_not_silence(swb):
    lines = (f"sw2001A-ms98-a-{n:04d} 0 0.1 {'[noise]' if n % 2 else '[silence]'}\n" for n in range(1, 7997))
    swb.change("2001A-ms98-a-trans.text", lambda _: "".join(lines).encode())
    rows = swb.packed().convert(splits="kaldi").rows
    assert sorted(name for name in rows if rows[name]["split"] == "dev") == [f"sw2001B-ms98-a-000{n}" for n in (2, 3)]
    assert rows["sw2001B-ms98-a-0005"]["split"] == "train"


def test_charniak_johnson(swb):
    renumber(swb, "2007", "4300").packed().convert(splits="charniak-johnson")
    expected = dict.fromkeys(CALLS[:3], "train") | {"4019": "test", "4548": "dev"}
    assert splits_of(swb, "conversation_id") == set(expected.items())
    assert swb.reasons["sw4300A-ms98-a-0002"] == "outside the charniak-johnson splits"


def test_speaker_split_needs_the_tables(swb):
    assert "call_con_tab.csv" in swb.packed().refusal(DataError, splits="speaker")
    pairs = splits_of(add_tables(swb).convert(splits="speaker"), "speaker_id")
    assert len(pairs) == 7 and len({split for _, split in pairs}) > 1


def test_tables_inside_the_audio_archive(swb):
    swb.archives["swb1_LDC97S62.tgz"] |= {f"docs/{name}": text.encode() for name, text in TABLES.items()}
    train = {name for name, row in swb.packed().convert(splits="speaker").rows.items() if row["split"] == "train"}
    assert swb.convert(splits="speaker", split="train").rows.keys() == train


@pytest.mark.parametrize("name", ["call_con_tab.csv", "conv_tab.csv", "conv.tab"])
def test_speakers_and_gender(swb, name):
    tables = {name: TABLES.get(name, CONV_TAB), "caller_tab.csv": TABLES["caller_tab.csv"]}
    rows = add_tables(swb.packed(), tables).convert().rows
    sides = [rows[f"sw{side}-ms98-a-0002"] for side in ("2001A", "2001B", "2003A")]
    assert [(row["speaker_id"], row["gender"]) for row in sides] == [("1001", "f"), ("1002", "m"), ("1002", "m")]


def test_sides_that_the_tables_lack_are_reported(swb):
    add_tables(swb.packed(), {"call_con_tab.csv": TABLES["call_con_tab.csv"].partition("\n")[2]}).convert()
    assert swb.rows["sw2001A-ms98-a-0002"]["speaker_id"] == "sw2001A"
    assert "no LDC table has them: 2001A" in swb.summary


def test_tables_as_people_save_them(swb):
    expected = add_tables(swb.packed()).convert().output
    for save in (
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.replace(", ", ",\t"),
        lambda text: text.replace(", ", "\t"),
        lambda text: "number;side;caller\n" + text.replace(", ", ";").replace('"', "") + ";;;\n",
    ):
        assert add_tables(swb, {name: save(text) for name, text in TABLES.items()}).convert().output == expected


def test_telephone_numbers_reach_no_output(swb):
    broken = TABLES["call_con_tab.csv"] + f'2001, "A", "{TELEPHONE}", 5\n{TELEPHONE}\n'
    message = add_tables(swb.packed(), TABLES | {"call_con_tab.csv": broken}).refusal()
    assert "call_con_tab.csv: line 13" in message and TELEPHONE not in message
    swb.convert(skip_damaged=True, alignments=True)
    assert not any(TELEPHONE.encode() in data for data in swb.output.values())
    assert TELEPHONE not in str([pq.read_table(path).to_pylist() for path in swb.out.glob("*/*.parquet")])


def test_alignments(swb):
    swb.change("2005B-ms98-a-trans.text", lambda _: b"sw2005B-ms98-a-0002 2 5 <b_aside> [noise] Oh y[es]-\n")
    rows = ("2 2 <b_aside>", "2 2.5 [noise]", "2.5\t3.1\tOh", "3.1  4  [silence]", "4 5 y[es]-")
    swb.change("2005B-ms98-a-word.text", lambda _: "".join(f"sw2005B-ms98-a-0002 {row}\n" for row in rows).encode())
    words = [{"word": "oh", "start": 0.5, "end": 1.1}, {"word": "y-", "start": 2, "end": 3}]
    assert swb.packed().convert(alignments=True).rows["sw2005B-ms98-a-0002"]["words"] == words
    tagged = swb.convert(alignments=True, tags=True).rows["sw2005B-ms98-a-0002"]["words"]
    assert tagged == [{"word": "[noise]", "start": 0, "end": 0.5}, *words]


def test_alignments_need_the_word_files(swb, shards):
    swb.change("2005B-ms98-a-word.text", lambda _: None).packed()
    assert "sw2005B-ms98-a-word.text" in swb.refusal(alignments=True)
    assert swb.convert().output == tree(shards / "swb")


def test_known_bad_sides(swb):
    renumber(renumber(swb, "2001", "2167"), "2003", "3243").packed().convert()
    bad = {name[:7] for name, reason in swb.reasons.items() if reason == "known-bad side"}
    assert bad == {"sw2167B", "sw3243B"}
    assert {name[:7] for name in swb.rows} & {"sw2167A", *bad} == {"sw2167A"}


def test_loud_audio_does_not_wrap_around_and_silence_gets_no_dither(swb):
    square = np.where(np.arange(72000) // 20 % 2, 32767, -32768)
    swb.change("2005.sph", lambda _: sphere(np.stack([square, 0 * square], axis=1).astype(np.int16)))
    rows = swb.packed().convert().rows
    source = swb.convert(sampling_rate="native").rows["sw2005A-ms98-a-0002"]["audio"]
    loud = rows["sw2005A-ms98-a-0002"]["audio"]
    assert (loud.min(), loud.max()) == (-32768, 32767)
    assert np.array_equal(np.sign(loud[::2]), np.sign(source))
    steady = np.flatnonzero(source[:-1] == source[1:])
    assert np.array_equal(np.sign(loud[1::2][steady]), np.sign(source[steady]))
    assert not rows["sw2005B-ms98-a-0002"]["audio"].any()


def test_real_transcripts(swb, samples):
    root = samples / "swb/swb_ms98_transcriptions"
    calls = ("2585", "3187", "3399", "4617")  # asides; tabs; runs of spaces; nested markup
    files = [path for call in calls for path in (root / call[:2] / call).iterdir()]
    lines = [line.split() for path in files if "-trans" in path.name for line in path.read_text().splitlines()]
    silence = sphere(np.zeros((round(max(float(line[2]) for line in lines) * 8000), 2), np.int16))
    swb.put({path.name: path.read_bytes() for path in files} | {f"sw0{call}.sph": silence for call in calls})
    rows = swb.convert(alignments=True, sampling_rate="native").rows
    assert sorted([*rows, *swb.reasons]) == sorted(line[0] for line in lines if line[3:] != ["[silence]"])
    assert set(swb.reasons.values()) == {"no words"}
    for row in rows.values():
        assert " ".join(word["word"] for word in row["words"]) == row["text"]
        assert 0 <= row["words"][0]["start"] <= row["words"][-1]["end"] <= row["duration"] + 1e-6
        assert re.fullmatch(r"[a-z0-9'&/ -]+", row["text"])


def test_real_pcm_sphere_is_cut_from_the_right_channel(swb, samples):
    data = (samples / "swb/sphere/stereo.sph").read_bytes()
    texts = {f"sw2001{side}-ms98-a-trans.text": f"sw2001{side}-ms98-a-0001 0.25 0.5 hi".encode() for side in "AB"}
    rows = swb.put(texts | {"sw02001.sph": data}).convert(sampling_rate="native").rows
    assert soundfile.info(io.BytesIO(data)).subtype == "PCM_16"
    assert rows["sw2001A-ms98-a-0001"]["audio"].tolist() == list(range(10000, 12000))
    assert rows["sw2001B-ms98-a-0001"]["audio"].tolist() == list(range(18000, 20000))
