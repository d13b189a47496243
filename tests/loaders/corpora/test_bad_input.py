"""Damage stops a run and is listed in full; expected gaps do not. Either way, every utterance is accounted for."""

import gzip
import re
import struct
import tarfile
import zipfile

import pytest

from speechshards.loaders import DataError
from speechshards.loaders.core.audio import encode
from speechshards.loaders.core.corpus.miniature import pack
from support.copies import EVERY_CORPUS, flip, zip_of
from support.corpora import CORPORA, run_cli, tree

ARCHIVES = {
    "librispeech": "dev-clean.tar.gz",
    "swb": "swb1_LDC97S62.tgz",
    "ksponspeech": "KsponSpeech_05.zip",
    "voicebank": "noisy_testset_wav.zip",
}
MAX_MEMBER_SIZE, MAX_NESTING, MAX_LINE_LENGTH, MAX_LINES = 1 << 30, 6, 65_536, 16_777_216  # as in the manual
MAX_TEXT_SIZE = 4 << 30
TEXTS = (".txt", ".TXT", ".text", ".trn", ".tsv", ".csv", ".stm", ".tbl", ".info")


def half(data):
    return data[: len(data) * 5 // 9]


def gone(_):
    return None


def assert_listed(message, causes):
    """`causes` has, for each damaged file's name, words that its line must hold."""
    lines = message.splitlines()
    assert lines[0].startswith(f"{len(causes)} damaged file") and "--skip-damaged" in lines[-1]
    for name, cause in causes.items():
        assert any(f"/{name}: " in line and cause in line for line in lines), (name, message)


def assert_accounted(copy, ids, damaged):
    assert sorted([*copy.rows, *(line["id"] for line in copy.skipped if line["id"])]) == sorted(ids)
    assert {name for name, reason in copy.reasons.items() if name and reason == "damaged"} == set(damaged)


def swb_ids(swb):
    return [*swb.truth, *{name[:-1] + "4" for name in swb.truth}]  # each side has a line of noise


@pytest.mark.parametrize("form", ["packed", "unpacked"])
def test_librispeech_damage(librispeech, form):
    librispeech.change("84-8408-0000.flac", half).change("84-8408-0001.flac", lambda _: b"")
    librispeech.change("19-1901-0000.flac", lambda _: b"<html>" * 50).change("19-1901-0001.flac", gone)
    librispeech.change("26-2602.trans.txt", lambda data: data.partition(b"\n")[2] + b"AND NO ID\n")
    librispeech.change("174-17401.trans.txt", lambda data: data.decode().encode("utf-16"))
    librispeech.change("103-10301.trans.txt", lambda data: b"103-10301-0000\n" + data.partition(b"\n")[2])
    getattr(librispeech, form)()
    causes = {"84-8408-0000.flac": "header promises", "84-8408-0001.flac": "empty"}
    causes |= {"19-1901-0000.flac": "cannot be decoded", "26-2602-0000.flac": "no transcript mentions it"}
    causes |= {"26-2602.trans.txt": "line 5", "174-17401.trans.txt": "save the file as UTF-8"}
    assert_listed(librispeech.refusal(), causes)
    damaged = [name[:-5] for name in causes if name.endswith(".flac")] + [f"174-17401-000{n}" for n in range(5)]
    assert_accounted(librispeech.convert(skip_damaged=True), librispeech.truth, damaged)
    assert len(librispeech.rows) + len(librispeech.skipped) == len(librispeech.truth) + 1  # the line without an id
    assert librispeech.reasons["19-1901-0001"] == "audio not in this copy"
    assert librispeech.reasons["103-10301-0000"] == "no words"


@pytest.mark.parametrize("form", ["packed", "unpacked"])
def test_switchboard_damage(swb, form):
    swb.change("2001.sph", lambda data: data[:-10])
    swb.change("2003.sph", lambda data: data.replace(b"-s4 ulaw", b"-s27 ulaw,embedded-shorten-v2.00")[:40000])
    swb.change("2005.sph", lambda data: data.replace(b"sample_coding", b"sample_colour"))
    swb.archives["swb1_LDC97S62.tgz"]["swb1_d4/data/sw04940.sph"] = swb.members[swb.path("2007.sph")]
    added = ["0007 8 9.51 late", "0008 8 9.49 clipped", "0009 3 2 backwards", "0010 1,5 2,5 commas", "0011 1 1e308 far"]
    swb.change("2007A-ms98-a-trans.text", lambda data: data + "".join(f"sw2007A-ms98-a-{x}\n" for x in added).encode())
    getattr(swb, form)()
    causes = {
        "sw02001.sph": "header promises",
        "sw02003.sph": "shorten-compressed samples cannot be decoded",
        "sw02005.sph": "no sample_coding",
    }
    causes |= {"sw04940.sph": "no transcript mentions it", "sw02007.sph": "sw2007A-ms98-a-0007 ends at 9.51 s"}
    assert_listed(swb.refusal(), causes | {"sw2007A-ms98-a-trans.text": "line 9"})
    new = [f"sw2007A-ms98-a-{line[:4]}" for line in added]
    damaged = [name for name in swb.truth if name < "sw2007"] + new[:1] + new[2:]
    assert_accounted(swb.convert(skip_damaged=True), swb_ids(swb) + new, damaged)
    assert all(line["split"] for line in swb.skipped if line["id"])
    assert swb.rows[new[1]]["duration"] == 1
    assert f": segments clipped to the end of their audio: {new[1]}" in swb.summary


def test_ksponspeech_damage(kspon):
    kspon.change("000002.pcm", lambda _: b"").change("dev.trn", lambda data: data.partition(b"\n")[2])
    kspon.change("train.trn", lambda data: data.replace(b" :: ", b" ", 1))
    kspon.change("eval_other.trn", lambda data: data.decode().encode("cp949"))
    evaluation = kspon.zipped()["KsponSpeech_eval.zip"]
    kspon.packed().put({"KsponSpeech_eval.zip": flip(evaluation, 5000)})
    causes = {"KsponSpeech_000002.pcm": "empty", "KsponSpeech_620001.pcm": "no transcript mentions it"}
    causes |= {"KsponSpeech_E00001.pcm": "it ", "train.trn": "line 1", "eval_other.trn": "save the file as UTF-8"}
    assert_listed(kspon.refusal(), causes)
    damaged = ["000001", "000002", "620001", "E00001", "E03001", "E03002", "E03003", "E03004"]
    assert_accounted(kspon.convert(skip_damaged=True), kspon.truth, [f"KsponSpeech_{number}" for number in damaged])
    assert len(kspon.rows) + len(kspon.skipped) == len(kspon.truth)


def test_voicebank_damage(voicebank):
    shorter = encode(voicebank.truth["p232_003"].samples[:-1], 48000, "wav")
    voicebank.change("clean_testset_wav/p232_001.wav", gone).change("noisy_testset_wav/p232_002.wav", gone)
    voicebank.change("clean_testset_wav/p232_003.wav", lambda _: shorter)
    voicebank.change("noisy_testset_wav/p257_001.wav", half).change("p257_002.txt", gone)
    voicebank.change("p257_003.txt", lambda _: b"caf\xe9").change("p226_001.wav", gone)
    voicebank.change("p226_002.txt", lambda _: b"\n").change("log_testset.txt", lambda data: data + b"p232_009 bus\n")
    causes = {"p232_001.wav": "clean side is missing", "p232_002.wav": "noisy side is missing"}
    causes |= {"p232_003.wav": "differ in length", "p257_001.wav": "header promises"}
    causes |= {"p257_002.wav": "no transcript mentions it", "p257_003.txt": "UTF-8"}
    assert_listed(voicebank.packed().refusal(), causes | {"log_testset.txt": "line 7"})
    assert_accounted(voicebank.convert(skip_damaged=True), voicebank.truth, [name[:-4] for name in causes])
    assert (voicebank.reasons["p226_001"], voicebank.reasons["p226_002"]) == ("audio not in this copy", "no words")


def test_the_command_exits_1_and_a_mended_copy_converts_into_the_same_folder(librispeech, shards, tmp_path):
    librispeech.unpacked().put({librispeech.path("84-8408-0000.flac"): b"fLaC"})
    command = ("convert", "librispeech", librispeech.data, tmp_path / "out", "--workers", 1)
    failed = run_cli(*command)
    assert failed.returncode == 1 and "84-8408-0000.flac" in failed.stderr and "Traceback" not in failed.stderr
    assert not (tmp_path / "out/index.json").exists()
    librispeech.unpacked()
    assert run_cli(*command).returncode == 0
    assert tree(tmp_path / "out") == tree(shards / "librispeech")


@pytest.mark.slow
@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize(
    "harm", [half, lambda _: b"", lambda _: b"<html>Not found</html>" * 50], ids=["cut", "0", "page"]
)
def test_broken_archives(copy_of, corpus, harm):
    copy, name = copy_of(corpus), ARCHIVES[corpus]
    copy.packed().put({name: harm(copy.zipped()[name])})
    assert f"/{name}: " in copy.refusal()
    if corpus != "swb" or harm is half:  # which has nothing else to convert
        copy.convert(skip_damaged=True)
        assert name in [line.get("file") for line in copy.skipped]
        assert 0 < len(copy.rows) < len(copy.truth)


def test_tars_cut_where_tarfile_sees_no_fault(librispeech):
    packed = librispeech.zipped()["dev-clean.tar.gz"]
    plain = gzip.decompress(packed)
    boundary = plain.index(b"LibriSpeech/dev-clean/174")
    for data in (plain[:boundary], gzip.compress(plain[:boundary], 1), packed[:-4]):
        assert "dev-clean.tar.gz: the archive is cut off" in librispeech.put({"dev-clean.tar.gz": data}).refusal()
    assert "broken header" in librispeech.put({"dev-clean.tar.gz": flip(plain, boundary)}).refusal()


def test_nothing_is_taken_from_a_tar_that_fails_its_checksum(librispeech):
    data = librispeech.zipped()["dev-clean.tar.gz"]
    assert "corrupt" in librispeech.packed().put({"dev-clean.tar.gz": flip(data, len(data) // 2)}).refusal()
    assert list(librispeech.convert(skip_damaged=True).result.index.splits) == ["train_clean_100"]


def test_a_broken_link_and_a_repeated_line(librispeech):
    librispeech.change("84-8408.trans.txt", lambda data: data + b"84-8408-0000 AGAIN\n").unpacked()
    (link := librispeech.data / librispeech.path("19-1901-0000.flac")).unlink()
    link.symlink_to("nowhere")
    assert_listed(librispeech.refusal(), {"19-1901-0000.flac": "broken link", "84-8408-0000.flac": "more than once"})


def test_a_zip_method_that_we_cannot_read(kspon):
    kspon.packed().put(
        {"KsponSpeech_scripts.zip": zip_of(kspon.archives["KsponSpeech_scripts.zip"], zipfile.ZIP_BZIP2)}
    )
    assert_listed(kspon.refusal(split="dev"), {"dev.trn": "unpack the zip first"})


@pytest.mark.parametrize(
    ("corpus", "sought"),
    [("librispeech", "dev-clean"), ("swb", "catalog.ldc"), ("ksponspeech", "aihub.or.kr"), ("voicebank", "p232_001")],
)
def test_nothing_found_says_what_was_sought_and_where(copy_of, corpus, sought):
    copy = copy_of(corpus)
    for message in (copy.refusal(DataError), copy.put({"notes.txt": b"hello"}).refusal(DataError)):
        assert sought in message and str(copy.data) in message


@pytest.mark.parametrize("kept", ["swb1_LDC97S62.tgz", "switchboard_word_alignments.tar.gz"])
def test_half_of_switchboard_says_where_to_get_the_rest(swb, kept):
    message = swb.packed(lambda name: name if name == kept else None).refusal(DataError)
    assert "catalog.ldc.upenn.edu" in message and "--download" in message


def test_an_empty_switchboard_transcript_counts_as_a_missing_one(swb):
    swb.change("2001A-ms98-a-trans.text", lambda _: b"").change("2003B-ms98-a-trans.text", gone)
    assert ": calls with a transcript for one side only: 2001, 2003" in swb.packed().convert().summary
    swb.change("2001B-ms98-a-trans.text", lambda _: b"")
    assert_listed(swb.packed().refusal(), {"sw02001.sph": "no transcript mentions it"})


def test_member_names_and_ids_lead_nowhere(swb, tmp_path):
    swb.change("2001A-ms98-a-trans.text", lambda data: data + b"sw2001A-ms98-a-/../../../x 1 2 hello\n")
    for name, members in swb.archives.items():
        swb.put({name: pack(name, {f"../../{path}": data for path, data in members.items()})})
    assert swb.convert(skip_damaged=True).rows.keys() == swb.truth.keys()
    assert {name.split("/")[1] for name in tree(tmp_path)} == {"data", "out0"}


SAVINGS = {
    "Windows": lambda data: data.replace(b"\r", b"").replace(b"\n", b"\r\n"),
    "old Mac, no last line end": lambda data: data.replace(b"\r", b"").replace(b"\n", b"\r").rstrip(),
    "blank lines, trailing spaces": lambda data: b"\n" + data.replace(b"\n", b" \t\n \n\n"),
    "tabs": lambda data: data.replace(b" ", b"\t"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
}


@pytest.mark.slow
@pytest.mark.parametrize("corpus", EVERY_CORPUS)
@pytest.mark.parametrize("saving", SAVINGS)
def test_texts_as_people_save_them(copy_of, published, corpus, saving):
    copy, suffixes = copy_of(corpus), tuple(set(TEXTS) - {".tsv", ".csv"}) if saving == "tabs" else TEXTS
    texts = {path: SAVINGS[saving](data) for path, data in copy.members.items() if path.endswith(suffixes)}
    assert copy.unpacked().put(texts).convert().output == published(corpus).output


def test_line_count_limit(librispeech):
    librispeech.change("84-8408.trans.txt", lambda data: data + b"\n" * MAX_LINES)
    assert f"more lines than the limit of {MAX_LINES}" in librispeech.packed().refusal()


def test_line_length_limit(librispeech):
    librispeech.change("84-8408.trans.txt", lambda data: data + b"A" * (MAX_LINE_LENGTH + 1))
    assert f"line 6 is longer than the limit of {MAX_LINE_LENGTH}" in librispeech.packed().refusal()


@pytest.mark.parametrize(("name", "limit"), [("1-2-0000.flac", MAX_MEMBER_SIZE), ("1-2.trans.txt", MAX_TEXT_SIZE)])
def test_member_size_limit_in_a_tar(librispeech, name, limit):
    header = tarfile.TarInfo(f"dev-clean/{name}")
    header.size = limit + 1
    librispeech.put({"dev-clean.tar.gz": gzip.compress(header.tobuf() + bytes(4096))})
    assert re.search(f"the limit for one file.* is {limit}", librispeech.refusal())


def test_header_size_limit_in_a_tar(librispeech):
    header = tarfile.TarInfo("name")
    header.size, header.type = 1 << 30, tarfile.GNUTYPE_LONGNAME
    assert "the limit is" in librispeech.put({"dev-clean.tar": header.tobuf() + bytes(4096)}).refusal()


@pytest.mark.parametrize(("size", "cause"), [(MAX_MEMBER_SIZE + 1, "the limit for one file"), (100, "checksum")])
def test_zip_members_are_held_to_their_stated_size(kspon, size, cause):
    data = bytearray(kspon.zipped()["KsponSpeech_eval.zip"])
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, size)
    assert_listed(kspon.packed().put({"KsponSpeech_eval.zip": data}).refusal(), {"KsponSpeech_E03004.pcm": cause})


@pytest.mark.parametrize("name", ["nest.zip", "nest.tar", "nest.tgz"])
def test_nesting_limit(librispeech, name):
    files = {path: data for path, data in librispeech.members.items() if "/84/" in path}
    for _ in range(MAX_NESTING):
        files = {name: pack(name, files)}
    assert len(librispeech.put(files).convert().rows) == 5
    assert f"nested more than {MAX_NESTING} deep" in librispeech.put({name: pack(name, files)}).refusal()
