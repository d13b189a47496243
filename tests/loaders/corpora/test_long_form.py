"""The rules of TED-LIUM, Fisher and eval2000. The lines are model-written, in each corpus's markup."""

from collections import Counter

import numpy as np
import pytest

from speechshards.loaders.core.archives import LooseFile
from speechshards.loaders.corpus import pack, sphere
from speechshards.loaders.fisher import text as fisher_text
from speechshards.loaders.swb import text as swb_text
from support.copies import original


def texts(copy):
    return {row["raw_text"]: row["text"] for row in copy.rows.values()}


def test_tedlium_text_and_labels(copy_of, published):
    talks = published("tedlium")
    assert texts(talks)["<unk> it 's a long way by road <unk>"] == "it's a long way by road"
    assert Counter(talks.reasons.values()) == {"ignored in scoring": 2, "no words": 2}
    assert {(row["split"], row["gender"]) for row in talks.rows.values()} == {
        ("train", None),
        ("dev", "f"),
        ("test", "f"),
    }
    tagged = copy_of("tedlium").edit("Kettle_2010.stm", "<o,f0,female>", "<F0_M>").packed().convert(tags=True)
    assert texts(tagged)["<unk> it 's a long way by road <unk>"] == "<unk> it's a long way by road <unk>"
    assert sorted(row["gender"] for row in tagged.rows.values() if row["split"] == "dev") == ["f", "m"]


@pytest.mark.parametrize("texts_first", [True, False])
def test_tedlium_takes_one_pass_despite_its_links(copy_of, monkeypatch, texts_first):
    talks, starts, fetch = copy_of("tedlium"), [], LooseFile.fetch
    members = dict(sorted(talks.members.items(), key=lambda item: item[0].endswith(".stm") != texts_first))
    talks.put({"ted.tgz": pack("ted.tgz", members, original("tedlium").links)})

    def counted(file, start, size):
        starts.append(file.name == "ted.tgz" and start == 0 and size > 4)
        return fetch(file, start, size)

    monkeypatch.setattr(LooseFile, "fetch", counted)
    assert talks.convert().rows.keys() == talks.truth.keys()
    assert sum(starts) == 2  # a first look stops at the first recording


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("DiGarden_2010P 1 Di 1,5 1,9 <o> commas", "DiGarden_2010P.stm: line 4 is not"),
        ("DiGarden_2010P 3 Di 1.5 1.9 <o> no such channel", "DiGarden_2010P.stm: line 4 is not"),
        ("DiGarden_2010P 1 Di 1.9 1.5 <o> backwards", "no samples for DiGarden_2010P-0000190-0000150"),
        ("DiGarden_2010P 1 Di 1.5 9 <o> late", "ends at 9.00 s"),
    ],
)
def test_bad_stm_lines(copy_of, line, cause):
    assert cause in copy_of("tedlium").change("2010P.stm", lambda data: data + line.encode()).packed().refusal()


def test_a_talk_without_its_audio_or_its_text(copy_of):
    talks = copy_of("tedlium").change("Kettle_2010.sph", lambda _: None).packed()
    assert Counter(talks.convert().reasons.values())["audio not in this copy"] == 2
    assert "2010P.sph: no transcript mentions it" in talks.change("2010P.stm", lambda _: b"").packed().refusal()


@pytest.mark.parametrize(
    ("fisher", "swb"),
    [
        ("we saw i._b._m. on t._v.", "we saw IBM on TV"),
        ("plan b. and the c._d.s' d._j.'s", "plan B and the CDs' DJ's"),
        ("[laugh] uh-huh [lipsmack] y- you [noise]", "[laughter] uh-huh [vocalized-noise] y[ou]- you [noise]"),
        ("*snacky [static] so[sigh]", "{snacky} [noise] so [vocalized-noise]"),
    ],
)
@pytest.mark.parametrize("tags", [False, True])
def test_fisher_is_spelt_as_switchboard_is(fisher, swb, tags):
    assert fisher_text.normalize(fisher, tags) == swb_text.normalize(swb.split(), tags)


def test_fisher_speakers_and_privacy(copy_of, published):
    calls = published("fisher")
    keys = ("speaker_id", "gender", "topic", "conversation_id", "channel")
    assert [calls.rows["fe_03_00001-B-0004"][key] for key in keys] == ["7315", "m", "ENG07", "fe_03_00001", "B"]
    assert calls.rows["fe_03_00002-A-0001"]["speaker_id"] == "7315"
    assert not any(b"555" + part in data for data in calls.output.values() for part in (b"abc", b"xyz"))
    assert "555abc" not in copy_of("fisher").edit(".tbl", "00001,", "x,").packed().refusal()
    bare = copy_of("fisher").change(".tbl", lambda _: None).packed().convert()
    assert [bare.rows["fe_03_00001-B-0004"][key] for key in keys[:3]] == ["fe_03_00001-B", None, None]


def test_fisher_lines_that_the_transcribers_doubted(copy_of, published):
    assert published("fisher").reasons["fe_03_00001-A-0003"] == "unsure transcript"
    calls = (
        copy_of("fisher").edit("trans/000/fe_03_00002.txt", "(( oh yeah ))", "oh (( ))").packed().convert(unsure=True)
    )
    assert calls.rows["fe_03_00001-A-0003"]["text"] == "oh yeah"
    assert calls.reasons["fe_03_00002-A-0003"] == "unsure transcript"


def test_the_mistyped_start_in_fisher(copy_of):
    calls = copy_of("fisher")
    audio = sphere(np.zeros((235 * 8000, 2), np.int16))
    calls.put({"fe_03_11487.sph": audio, "fe_03_11487.txt": b"31.09 234.06 A: hello\n"})
    assert calls.convert().rows["fe_03_11487-A-0001"]["duration"] == pytest.approx(2.97)


def test_eval2000_keeps_every_scored_row(copy_of, published):
    calls = published("eval2000")
    assert texts(calls) == {
        "(%HESITATION) WE KEEP (TH-) THEM OUTSIDE": "we keep th- them outside",
        "(%HESITATION)": "",
        "<B_ASIDE> PUT IT ((DOWN) <E_ASIDE> UH-HUH": "put it down uh-huh",
    }
    assert {(row["subset"], row["speaker_id"], row["gender"]) for row in calls.rows.values()} == {
        ("callhome", "en_4156_A", "f"),
        ("callhome", "en_4156_B", "m"),
        ("switchboard", "sw_4390_A", "f"),
        ("switchboard", "sw_4390_B", "m"),
    }
    assert set(calls.reasons.values()) == {"ignored in scoring"}
    assert texts(copy_of("eval2000").packed().convert(tags=True))["(%HESITATION)"] == "%hesitation"
