import re
import tracemalloc

import pytest

from speechshards.loaders import DataError
from speechshards.loaders.core.archives import ZipMember
from speechshards.loaders.core.format import encode_skipped
from speechshards.loaders.corpus import NO_AUDIO, Omission
from support.copies import flip, slices


def say(kspon, split, line):
    """Change the transcript of the split's first utterance."""
    return kspon.change(f"{split}.trn", lambda data: b"%s:: %s\n%s" % (data.split(b"::")[0], line.encode(), rest(data)))


def rest(data):
    return data.partition(b"\n")[2]


def test_text_options(kspon):
    say(kspon, "train", "b/ (2.5)/(이 점 오) 맞아?").packed()
    row = kspon.convert().rows["KsponSpeech_000001"]
    assert (row["text"], row["raw_text"], row["speaker_id"]) == ("2.5 맞아", "b/ (2.5)/(이 점 오) 맞아?", None)
    assert re.search("spare last byte was dropped: .* and 5 more", kspon.summary)
    kspon.convert(transcription="phonetic", punctuation=True)
    assert kspon.rows["KsponSpeech_000001"]["text"] == "이 점 오 맞아?"


def test_only_evaluation_rows_may_be_empty(kspon):
    say(say(say(kspon, "train", "b/ n/"), "eval_clean", "u/"), "eval_other", "").packed().convert()
    assert kspon.reasons == {"KsponSpeech_000001": "no words"}
    assert kspon.rows["KsponSpeech_E00001"]["text"] == kspon.rows["KsponSpeech_E03001"]["text"] == ""


def test_a_partial_copy_is_normal(kspon):
    kspon.packed(lambda name: name if "eval" in name or "scripts" in name else None).convert()
    assert list(kspon.result.index.splits) == ["eval_clean", "eval_other"]
    assert list(kspon.reasons.values()) == ["audio not in this copy"] * 20


def test_recording_a_long_list_of_absent_files_takes_little_memory():
    absent = [Omission(f"KsponSpeech_{number:06d}", "train", NO_AUDIO) for number in range(5000)]
    tracemalloc.start()
    try:
        size = len(encode_skipped(absent))
        assert tracemalloc.get_traced_memory()[1] < 5 * size
    finally:
        tracemalloc.stop()


def test_txt_files_serve_where_there_is_no_trn(kspon):
    kspon.change("000001.txt", lambda _: "똠양꿍\r\n".encode("cp949")).packed()
    assert kspon.convert().rows["KsponSpeech_000001"]["text"] != "똠양꿍"
    assert kspon.change("train.trn", lambda _: None).packed().convert().rows["KsponSpeech_000001"]["text"] == "똠양꿍"


def test_txt_files_saved_as_utf8_are_never_misread(kspon):
    assert "그래".encode().decode("cp949")  # which is the danger
    for number, data in enumerate(("그래".encode(), "응".encode(), "그래".encode("utf-8-sig")), 1):
        kspon.change(f"00000{number}.txt", lambda _: data)  # noqa: B023
    message = kspon.change("train.trn", lambda _: None).packed().refusal()
    assert message.startswith("2 damaged files") and message.count("save the file as CP949") == 2
    assert kspon.convert(skip_damaged=True).rows["KsponSpeech_000003"]["text"] == "그래"
    assert [line["id"] for line in kspon.skipped] == ["KsponSpeech_000001", "KsponSpeech_000002"]


def test_evaluation_sets_need_the_scripts(kspon):
    kspon.packed(lambda name: None if "scripts" in name else name)
    assert "eval_clean.trn comes in KsponSpeech_scripts.zip" in kspon.refusal()
    assert "No transcripts found" in kspon.refusal(DataError, split="eval_clean")


def test_missing_slices_are_named(kspon):
    parts = slices(kspon.zipped())
    last = max((name for name in parts if "_eval" in name), key=lambda name: int(name.rpartition("part")[2]))
    missing = ["KsponSpeech_01.zip.part100000", "KsponSpeech_01.zip.part150000", "KsponSpeech_01.zip.part400000"]
    missing += ["KsponSpeech_05.zip.part0", last]
    message = kspon.put({name: parts[name] for name in parts.keys() - missing}).refusal()
    assert message.count(" is missing") == len(missing)
    assert all(f"the slice {name} is missing" in message for name in missing)


def test_a_short_slice_is_named(kspon):
    kspon.put(slices(kspon.zipped()) | {"KsponSpeech_01.zip.part50000": b"short"})
    assert "KsponSpeech_01.zip.part50000 has the wrong size" in kspon.refusal()


@pytest.mark.parametrize("number", [0, 1, -1])
@pytest.mark.parametrize("how", ["stem", "suffix", "folder", "twin"])
def test_a_name_corrupted_in_the_directory_is_damage_and_not_a_partial_copy(kspon, number, how):
    members = kspon.archives["KsponSpeech_eval.zip"]
    paths = [path.encode() for path in members if path.endswith(".pcm")]
    path = paths[number]
    twin = path.replace(path[-10:], paths[number - 1][-10:])
    wrong = {"stem": flip(path, len(path) - 15), "suffix": path[:-1] + b"x", "folder": path[:-1] + b"/", "twin": twin}
    before, _, after = kspon.zipped()["KsponSpeech_eval.zip"].rpartition(path)
    kspon.packed().put({"KsponSpeech_eval.zip": before + wrong[how] + after})
    assert re.search(rf"{path[-10:].decode()}: the zip gives it two different names", kspon.refusal())


def test_files_that_are_not_needed_are_not_read_while_nothing_is_missing(kspon, monkeypatch):
    members = kspon.archives["KsponSpeech_eval.zip"]
    kspon.archives["KsponSpeech_eval.zip"] = {path + end: members[path] for path in members for end in ("", ".json")}
    monkeypatch.setattr(ZipMember, "own_path", None)
    assert "KsponSpeech_E00001" in kspon.packed().convert().rows
