"""An export's licence covers the exported audio, and no other."""

import json
import shutil
import tarfile

import fsspec
import numpy as np
import pytest
import soundfile

from speechshards.converters import convert, push
from speechshards.converters.manifests.formats import FORMATS
from speechshards.loaders.core.errors import DataError
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.manifest.hashes import HASHES_SIDECAR
from support.corpora import make_shards, open_source

QUIET = {"workers": 1, "progress": False}
LIBRISPEECH = source_type("librispeech").about
NEMO = "nemo/dev_clean.json"
MANIFESTS = {
    "deepspeech": "librivox-dev-clean.csv",
    "speechbrain-csv": "dev_clean.csv",
    "speechbrain-json": "dev_clean.json",
    "nemo": "dev_clean.json",
    "lhotse": "librispeech_cuts_dev_clean.jsonl.gz",
    "kaldi": "dev_clean",
    "fairseq": "dev_clean.tsv",
    "audiofolder": "dev_clean",
}


@pytest.fixture
def export(shards, tmp_path):
    def export(to="nemo", **options):
        convert("shards", shards / "librispeech", tmp_path / "out", split="dev_clean", to=to, **QUIET, **options)
        return tmp_path / "out"

    return export


def record(path, frames=1600):
    soundfile.write(path, np.random.default_rng(0).integers(-4000, 4000, frames, np.int16), 16000)
    return path


def append(manifest, audio):
    with manifest.open("a") as file:
        print(json.dumps({"audio_filepath": str(audio), "text": "mine", "id": "84-121123-0999"}), file=file)


def about(manifest, **options):
    return open_source("manifest", manifest, None, options).about


def as_released_first(out):
    for path in out.glob(f"*/{HASHES_SIDECAR}"):
        path.unlink()


def test_an_appended_recording_is_not_published(export, tmp_path):
    append(manifest := export() / NEMO, record(tmp_path / "mine.wav"))
    result = convert("manifest", manifest, tmp_path / "again", **QUIET)
    assert result.index.about.license == "other"
    assert all(part in result.index.about.credit for part in (LIBRISPEECH.credit, "cc-by-4.0", "unknown"))
    assert any("license=" in line for line in result.account.summary())
    with pytest.raises(DataError, match="not known to be open"):
        push(tmp_path / "again", "me/mine", public=True)


@pytest.mark.parametrize(("stated", "recorded"), [("cc-by-4.0", "cc-by-4.0"), ("mit", "other")])
def test_the_added_part_can_be_given_a_licence(stated, recorded, export, tmp_path):
    append(manifest := export() / NEMO, record(tmp_path / "mine.wav"))
    result = convert("manifest", manifest, tmp_path / "again", license=stated, **QUIET)
    assert result.index.about.license == recorded
    assert not any("license=" in line for line in result.account.summary())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_replaced_by_one_of_its_name_and_length(name, is_old, export):
    manifest = (out := export(name)) / name / MANIFESTS[name]
    if is_old:
        as_released_first(out)
    assert about(manifest) == LIBRISPEECH
    audio = max((*out.rglob("*.flac"), *out.rglob("*.wav")))
    record(audio, soundfile.info(audio).frames)
    assert about(manifest).license == "other"


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg"])
def test_a_file_dropped_into_the_audio_folder(suffix, export, tmp_path):
    mine = record((out := export()) / f"nemo/audio/dev_clean/84-121123-0999.{suffix}")
    assert about(out / NEMO) == LIBRISPEECH
    append(out / NEMO, mine)
    (tmp_path / "elsewhere.csv").write_text(f"path,text\n{mine},mine\n")
    assert about(out / NEMO).license == about(tmp_path / "elsewhere.csv").license == "other"


@pytest.mark.parametrize("is_old", [False, True])
def test_a_recording_among_source_files_used_in_place(is_old, corpora, tmp_path):
    shutil.unpack_archive(corpora / "librispeech/dev-clean.tar.gz", tmp_path / "corpus", filter="data")
    convert("librispeech", tmp_path / "corpus", out := tmp_path / "out", to="nemo", in_place=True, **QUIET)
    if is_old:
        as_released_first(out)
    assert about(out / NEMO) == LIBRISPEECH
    append(out / NEMO, record(next(tmp_path.rglob("*.flac")).with_name("84-121123-0999.flac")))
    assert about(out / NEMO).license == "other"


def test_a_tar_among_shards_used_in_place(export, tmp_path):
    manifest = (out := export(["webdataset", "fairseq"], in_place=True)) / "fairseq/dev_clean.tsv"
    assert about(manifest) == LIBRISPEECH
    with tarfile.open(out / "dev_clean/audio_9.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        tar.add(mine := record(tmp_path / "mine.wav"), "mine.wav")
    manifest.write_text(f"{manifest.read_text()}dev_clean/audio_9.tar:512:{mine.stat().st_size}\t1600\n")
    manifest.with_suffix(".wrd").write_text(f"{manifest.with_suffix('.wrd').read_text()}mine\n")
    assert about(manifest).license == "other"


def test_the_second_side_of_a_pair_counts(shards, tmp_path):
    convert("shards", shards / "voicebank", tmp_path, split="test", to="nemo", **QUIET)
    record(next(tmp_path.rglob("*.clean.flac")))
    assert about(tmp_path / "nemo/test.json").license == "other"


def test_a_filtered_folder_keeps_its_licence_away_from_its_index(export, tmp_path):
    manifest = (export() / "nemo").rename(tmp_path / "moved") / "dev_clean.json"
    manifest.write_text(manifest.read_text().splitlines()[-1])
    assert about(manifest) == LIBRISPEECH
    as_released_first(tmp_path)
    assert about(manifest).license == "other"
    assert about(manifest, license="cc-by-4.0").license == "cc-by-4.0"


def test_another_exports_licence_is_not_replaced(export, tmp_path):
    make_shards(tmp_path / "plain", [0.2])
    convert("shards", tmp_path / "plain", tmp_path / "closed", to="nemo", license="cc-by-nc-4.0", **QUIET)
    append(manifest := export() / NEMO, next((tmp_path / "closed").rglob("*.flac")))
    mixture = about(manifest, license="cc-by-4.0")
    assert mixture.license == "other" and "cc-by-4.0; cc-by-nc-4.0" in mixture.credit


def test_restricted_audio_stays_so_beside_added_audio(shards, tmp_path):
    convert("shards", shards / "swb", tmp_path / "out", split="dev", to="nemo", **QUIET)
    append(manifest := tmp_path / "out/nemo/dev.json", record(tmp_path / "mine.wav"))
    assert about(manifest, license="mit").restricted


def test_an_export_in_a_bucket(shards, bucket, tmp_path):
    convert("shards", shards / "librispeech", f"{bucket}/out", split="dev_clean", to="nemo", audio="wav", **QUIET)
    assert about(f"{bucket}/out/{NEMO}") == LIBRISPEECH
    fs, root = fsspec.url_to_fs(f"{bucket}/out")
    fs.put(str(record(tmp_path / "mine.wav")), fs.find(f"{root}/nemo/audio")[-1])
    assert about(f"{bucket}/out/{NEMO}").license == "other"
