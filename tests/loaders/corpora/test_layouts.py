"""Whatever form a copy has, it gives the same bytes as the archives as published."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import re
import shutil
import tarfile
import zipfile
from collections import defaultdict

import numpy as np
import pytest
import soundfile

from speechshards.loaders.core.audio import encode
from speechshards.loaders.core.corpus.miniature import pack
from support.copies import EVERY_CORPUS, original, slices, zip_of
from support.corpora import CORPORA, tree

APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X\xff"


def renaming(*rules):
    def rename(path):
        for pattern, replacement in rules:
            path = re.sub(pattern, replacement, path)
        return path

    return rename


def unpacked_as(*rules):
    return lambda copy: copy.unpacked(renaming(*rules))


def packed_as(*rules):
    return lambda copy: copy.packed(renaming(*rules))


def unpacked(copy):
    copy.unpacked()


def deep_in_korean_and_spaced_folders(copy):
    copy.packed(lambda name: f"내 자료/speech data (2).v1/a/b/c/{name}")


def in_a_folder_whose_name_is_not_utf8(copy):
    copy.unpacked(lambda path: os.fsdecode("한국어 음성/".encode("cp949")) + path)


def side_by_side(copy):
    copy.packed().unpacked().unpacked(lambda path: f"backup/{path}")


def beside_an_interrupted_unpacking(copy):
    members = sorted(copy.members.items())
    copy.packed().put({path: data[: len(data) // 2].rstrip(b"\r\n") for path, data in members[::2]})


def upper_case(copy):
    copy.unpacked(str.upper)


def upper_case_archives(copy):
    for name, members in copy.archives.items():
        copy.put({name.upper(): pack(name, {path.upper(): data for path, data in members.items()})})


def members_in_another_order(copy):
    for name, members in copy.archives.items():
        copy.put({name: pack(name, dict(random.Random(0).sample(sorted(members.items()), len(members))))})


def repacked_as_one_tgz(copy):
    copy.put({"all.tgz": pack("all.tgz", {f"./{path}": data for path, data in copy.members.items()})})


def repacked_as_one_zip_on_windows(copy):
    copy.put({"all.zip": zip_of({path.replace("/", "\\"): data for path, data in copy.members.items()})})


def archives_in_a_tar(copy):
    copy.put({"backup.tar": pack("backup.tar", copy.zipped())})


def archives_in_a_tgz(copy):
    copy.put({"backup.tgz": pack("backup.tgz", copy.zipped())})


def archives_in_a_deflated_zip(copy):
    copy.put({"DS_10283_2791.zip": zip_of(copy.zipped() | {"license_text": b"CC"}, zipfile.ZIP_DEFLATED)})


def archives_in_a_stored_zip(copy):
    copy.put({"DS_10283_2791.zip": zip_of(copy.zipped())})


def linked_archives(copy):
    store = copy.packed().data.rename(copy.data.with_name("store"))
    copy.data.mkdir()
    for number, path in enumerate(sorted(store.iterdir())):
        (copy.data / path.name).symlink_to(path.rename(store / f"blob{number}"))


def linked_folders_with_aliases_and_a_loop(copy):
    store = copy.unpacked().data.rename(copy.data.with_name("store"))
    copy.data.mkdir()
    (copy.data / "corpus").symlink_to(store)
    (copy.data / "loop").symlink_to(copy.data)
    (copy.data / "broken").symlink_to("nowhere")
    for number, folder in enumerate(sorted({(store / path).parent for path in copy.members})):
        (copy.data / f"alias{number}").symlink_to(folder)


def with_macos_sidecars(copy):
    for name, members in copy.archives.items():
        sidecars = {re.sub(r"([^/]+)$", r"._\1", path): APPLE_DOUBLE for path in members}
        junk = sidecars | {f"__MACOSX/{path}": APPLE_DOUBLE for path in (*sidecars, *members)}
        copy.put({name: pack(name, junk | members), f"._{name}": APPLE_DOUBLE} | sidecars)


def beside_its_own_shards(copy):
    shutil.copytree(copy.packed().convert().out, copy.data / "0 shards")


# These put a corpus's own rules to the test. The others test the base, for which four corpora are enough.
OF_THE_RULES = [
    unpacked,
    side_by_side,
    upper_case,
    members_in_another_order,
    repacked_as_one_tgz,
    archives_in_a_stored_zip,
    linked_folders_with_aliases_and_a_loop,
]
OF_THE_BASE = [
    deep_in_korean_and_spaced_folders,
    in_a_folder_whose_name_is_not_utf8,
    beside_an_interrupted_unpacking,
    upper_case_archives,
    repacked_as_one_zip_on_windows,
    archives_in_a_tar,
    archives_in_a_tgz,
    archives_in_a_deflated_zip,
    linked_archives,
    with_macos_sidecars,
    beside_its_own_shards,
]


def with_wav_copies(suffix):
    def arrange(copy):
        names = (path.split("/") for path in copy.members if path.endswith(".flac"))
        copy.unpacked().put({f"LibriSpeech/{name[1]}{suffix}/{name[-1][:-4]}wav": b"RIFF" for name in names})
        copy.put({"librivox-dev-clean.csv": b"wav_filename,wav_filesize,transcript\n"})

    return arrange


def one_folder_for_each_archive(copy):
    for number, members in enumerate(copy.archives.values()):
        copy.put({f"extracted/{number:032x}/{path}": data for path, data in members.items()})


def recompressed(suffix, compress):
    return lambda copy: copy.put(
        {name.replace(".tar.gz", suffix): compress(gzip.decompress(data)) for name, data in copy.zipped().items()}
    )


def release_1(copy):
    def header(data):
        head = data[:1024].replace(b"-i 72000", b"-i 144000")
        return head.replace(b"-s4 ulaw", b"-s6 mu-law\nchannels_interleaved -s4 TRUE")[:1024] + data[1024:]

    copy.change(".sph", header).unpacked(renaming((r".*/sw0(\d+)\.sph", r"swb1/sw\1.wav")))


def late_files_in_a_patch(copy):
    late = copy.archives["swb1_LDC97S62.tgz"].popitem()
    copy.archives["swb1_r2_sph_patch.tar"] = {late[0].rpartition("/")[2]: late[1]}
    copy.packed()


def audio_packed_and_transcripts_unpacked(copy):
    copy.packed(renaming(("switchboard.*", ""))).unpacked(renaming(("swb1_d.*", ""), ("^swb", "transcriptions/swb")))


def sliced(copy):
    copy.put(slices(copy.zipped(lambda name: f"10.한국어음성/{name}")))


def sliced_in_download_tar(copy):
    copy.put({"download.tar": pack("download.tar", slices(copy.zipped(lambda name: f"10.한국어음성/{name}")))})


def slices_beside_the_joined_zips(copy):
    copy.packed().put(slices(copy.zipped()))


def zips_inside_the_zips(copy):
    for name in ("KsponSpeech_01.zip", "KsponSpeech_05.zip"):
        copy.archives[name] = {"KsponSpeech_0001.zip": pack("inner.zip", copy.archives[name])}
    copy.packed()


def flat_with_txt_for_training(copy):
    copy.unpacked(renaming((".*/", ""), (r"(train|dev)\.trn", "")))


def with_copies_by_other_toolkits(copy):
    """Every third .pcm is gone."""
    for number, (path, data) in enumerate(item for item in copy.members.items() if item[0].endswith(".pcm")):
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        for suffix in (["wav"], ["flac"], ["wav", "flac"], ["flac"])[number % 4]:
            copy.put({path[:-3] + suffix: encode(samples, 16000, suffix)})
        if number % 3 == 0:
            copy.change(path, lambda _: None)
    copy.unpacked()


def float_wavs(copy):
    def as_float(data):
        out = io.BytesIO()
        soundfile.write(out, *soundfile.read(io.BytesIO(data), dtype="float32"), "FLOAT", format="WAV")
        return out.getvalue()

    copy.change(".wav", as_float).unpacked()


def beside_a_16k_copy_and_enhanced_files(copy):
    other = encode(np.zeros(200_000, np.int16), 16000, "wav")
    for path in filter(re.compile(r".*\.wav").match, copy.members):
        folder, name = path.split("/")
        for place in (f"{folder}_16k", "enhanced", f"{folder}_enhanced", f"{folder}/output"):
            copy.put({f"noisy-vctk-16k/{place}/{name}": other})
    copy.packed()


def fleurs_as_on_the_hub(copy):
    tars = defaultdict(dict)
    for path, data in copy.members.items():
        if path.endswith(".wav"):
            folder, split, name = path.rsplit("/", 2)
            tars[f"data/{folder}/{split}.tar.gz"][f"{split}/{name}"] = data
    copy.put({name: pack(name, members) for name, members in tars.items()})
    copy.unpacked(lambda path: path.endswith(".tsv") and f"data/{path}")


def aishell_speakers_unpacked(copy):
    for path, data in copy.unpacked(lambda path: ".tar" not in path and path).members.items():
        if ".tar" in path:
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                tar.extractall(copy.data / "data_aishell/wav")


def tedlium_with_its_links(copy):
    top = copy.unpacked().data / "TEDLIUM_release-3"
    for path, target in original("tedlium").links.items():
        (copy.data / path).parent.mkdir(exist_ok=True)
        (copy.data / path).symlink_to(target)
    shutil.copytree(top / "data", top / "speaker-adaptation/test")
    shutil.copytree(top / "legacy/dev", copy.data / "TEDLIUM_release2/train")


def tedlium_legacy_alone(copy):
    tedlium_with_its_links(copy)
    copy.data /= "TEDLIUM_release-3/legacy"


def texts_first(copy):
    for name, members in copy.archives.items():
        copy.put({name: pack(name, dict(sorted(members.items(), key=lambda item: item[0].endswith(("sph", "mp3")))))})


TRN, AUDIO, EVAL = r"^(\w+\.trn)", r"^(KsponSpeech_0)", r"^(eval_\w+/)"
SIDE_AND_SET = r"^(clean|noisy)_(train|test)set\w*"
PARTICULAR = {
    "librispeech": {
        "DeepSpeech": with_wav_copies("-wav"),
        "NeMo": with_wav_copies("-processed"),
        "NeMo's archives": packed_as(("-", "_")),
        "TFDS": one_folder_for_each_archive,
        "subset folders alone": unpacked_as(("^LibriSpeech/", "")),
        "inflated by a browser": recompressed(".tar.gz", bytes),
        "bzip2": recompressed(".tar.bz2", lambda data: bz2.compress(data, 1)),
        "xz": recompressed(".tar.xz", lambda data: lzma.compress(data, preset=0)),
    },
    "swb": {
        "CDs": unpacked_as((r"swb1_d(\d)/data", r"cd0\1/SWB1")),
        "merged by hand": unpacked_as((r"swb1_d\d/data", "swb1"), ("^", "LDC97S62/")),
        "Release 1": release_1,
        "patch": late_files_in_a_patch,
        "Kaldi": audio_packed_and_transcripts_unpacked,
    },
    "ksponspeech": {
        "older download": packed_as(
            (AUDIO, r"한국어_음성_분야/\1"),
            ("^(.*_eval)", r"평가용_데이터/\1"),
            ("^(.*_scripts)", r"전시문_통합_스크립트/\1"),
            ("^", "한국어 음성/"),
        ),
        "slices": sliced,
        "download.tar": sliced_in_download_tar,
        "slices and zips": slices_beside_the_joined_zips,
        "2019": zips_inside_the_zips,
        "SpeechBrain": unpacked_as((AUDIO, r"train/\1"), (EVAL, r"test/\1")),
        "ESPnet": unpacked_as((TRN, r"scripts/\1"), (EVAL, r"KsponSpeech_eval/\1")),
        "a folder for each zip": unpacked_as(
            (AUDIO, r"KsponSpeech_train/\1"), (TRN, r"KsponSpeech_scripts/\1"), (EVAL, r"KsponSpeech_eval/\1")
        ),
        "ad hoc": unpacked_as((TRN, r"scripts/\1"), (EVAL, r"eval/\1")),
        "KoSpeech": flat_with_txt_for_training,
        "wav and flac": with_copies_by_other_toolkits,
    },
    "voicebank": {
        "SpeechBrain": unpacked_as(("_wav/", "_wav_16k/"), ("^", "noisy-vctk-16k/")),
        "set, then side": unpacked_as((SIDE_AND_SET, r"\2/\1")),
        "side, set and speaker": unpacked_as((SIDE_AND_SET + r"/(p\d+)", r"\1/\2/\3/\3")),
        "no speaker count": unpacked_as(("_28spk_wav", "_wav")),
        "sets mixed": unpacked_as((SIDE_AND_SET, r"wavs_\1")),
        "float": float_wavs,
        "other versions": beside_a_16k_copy_and_enhanced_files,
    },
    "aishell": {"Kaldi": aishell_speakers_unpacked},
    "commonvoice": {"tables first": texts_first, "the locale's folder alone": unpacked_as((".*/cy/", ""))},
    "fleurs": {"the Hub": fleurs_as_on_the_hub},
    "tedlium": {"links": tedlium_with_its_links, "legacy alone": tedlium_legacy_alone, "texts first": texts_first},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "arrange"),
    [
        pytest.param(corpus, each, id=f"{corpus}-{name}")
        for corpus in EVERY_CORPUS
        for name, each in (
            {each.__name__: each for each in OF_THE_RULES + OF_THE_BASE * (corpus in CORPORA)}
            | PARTICULAR.get(corpus, {})
        ).items()
        if (corpus, each) != ("fisher", linked_folders_with_aliases_and_a_loop)  # only its folder tells BBN's originals
    ],
)
def test_layout_gives_the_same_bytes(copy_of, published, corpus, arrange):
    copy = copy_of(corpus)
    arrange(copy)
    output, expected = copy.convert().output, published(corpus).output
    if arrange is with_copies_by_other_toolkits:  # the index counts spare last bytes, which only a .pcm has
        output, expected = map(without_remarks, (output, expected))
    assert output == expected


def without_remarks(files):
    splits = json.loads(files.pop("index.json"))["splits"]
    return files, {name: split | {"remarks": None} for name, split in splits.items()}


@pytest.mark.parametrize("corpus", EVERY_CORPUS)
def test_native_rate_keeps_every_sample(copy_of, corpus):
    copy = copy_of(corpus).packed()
    before = tree(copy.data)
    rows = copy.convert(sampling_rate="native", audio="wav").rows
    assert rows.keys() == copy.truth.keys()
    for name, (split, rate, samples, raw_text) in copy.truth.items():
        row = rows[name]
        assert (row["split"], row["rate"], row["raw_text"]) == (split or row["split"], rate, raw_text)
        if corpus == "commonvoice":  # in MP3
            assert np.corrcoef(row["audio"], samples)[0, 1] > 0.99
        else:
            assert np.array_equal(row["audio"], samples)
    assert tree(copy.data) == before


@pytest.mark.parametrize("name", ["LibriSpeech/dev-clean", "dev-clean.tar.gz"])
def test_data_dir_may_be_one_subset(librispeech, name):
    librispeech.data = librispeech.packed().unpacked().data / name
    assert {row["split"] for row in librispeech.convert().rows.values()} == {"dev_clean"}
    assert len(librispeech.rows) == 10


def test_a_transcript_mended_by_hand_beats_the_packed_one(librispeech):
    path = librispeech.path("84-8408.trans.txt")
    mended = b"84-8408-0000 A\n" + librispeech.members[path].partition(b"\n")[2]
    assert librispeech.packed().put({path: mended}).convert().rows["84-8408-0000"]["text"] == "a"
    assert "another copy of a different size" in librispeech.summary
