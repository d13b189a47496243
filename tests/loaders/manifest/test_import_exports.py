"""Our own exports and shards, read back."""

import json
import shutil

import numpy as np
import pytest

from speechshards.converters import convert, push
from speechshards.loaders import DamageError, DataError
from support.corpora import make_shards, read_shards, tree

QUIET = {"workers": 1, "progress": False}
LICENSE_SIDECAR = "speechshards-license.json"
MANIFESTS = [
    "deepspeech/swb-train.csv",
    "speechbrain-csv/train.csv",
    "speechbrain-json/train.json",
    "nemo/train.json",
    "nemo/train/tarred_audio_manifest.json",
    "lhotse/swb_cuts_train.jsonl.gz",
    "lhotse/swb_supervisions_train.jsonl.gz",
    "lhotse/swb_recordings_train.jsonl.gz",
    "kaldi/train",
    "fairseq/train.tsv",
    "audiofolder/train",
]
FORMATS = sorted({path.partition("/")[0] for path in MANIFESTS})


@pytest.fixture(scope="module")
def exports(shards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for name in ("swb", "voicebank"):
        convert("shards", shards / name, folder / name, to=["webdataset", *FORMATS], **QUIET)
        convert(
            "shards",
            shards / name,
            folder / f"{name}-in-place",
            to=["webdataset", "lhotse", "fairseq"],
            in_place=True,
            **QUIET,
        )
    return folder


def by_id(out, split="train"):
    return {row["id"]: row for row in read_shards(out)[split]}


def about(out):
    return json.loads((out / "index.json").read_text())["about"]


@pytest.mark.parametrize(
    "path",
    [
        *(f"swb/{name}" for name in MANIFESTS),
        "swb-in-place/fairseq/train.tsv",
        "swb-in-place/lhotse/swb_cuts_train.jsonl.gz",
    ],
)
def test_an_export_comes_back_with_its_samples_and_licence(exports, shards, tmp_path, path):
    result = convert("manifest", exports / path, tmp_path / "out", license="cc0-1.0", **QUIET)
    original, again = by_id(shards / "swb"), by_id(tmp_path / "out")
    again = {key[key.rindex("sw") :]: row for key, row in again.items()}  # Kaldi puts the speaker first
    assert again.keys() == original.keys() or ("deepspeech" in path and again.keys() < original.keys())
    for key, row in again.items():
        assert np.array_equal(row["audio"], original[key]["audio"])
        assert row["text"] == original[key]["text"] or "deepspeech" in path
    assert about(tmp_path / "out") == about(shards / "swb")
    assert any("license=cc0-1.0" in line for line in result.account.summary())
    assert str(exports) not in (tmp_path / "out/index.json").read_text()


@pytest.mark.parametrize(
    "path",
    [
        "voicebank/speechbrain-json/train.json",
        "voicebank/nemo/train.json",
        "voicebank/audiofolder/train",
        "voicebank/lhotse/voicebank_cuts_train.jsonl.gz",
        "voicebank-in-place/lhotse/voicebank_cuts_train.jsonl.gz",
    ],
)
def test_pairs_stay_pairs(exports, shards, tmp_path, path):
    convert("manifest", exports / path, tmp_path / "out", **QUIET)
    original, again = by_id(shards / "voicebank"), by_id(tmp_path / "out")
    assert again.keys() == original.keys()
    for key, row in again.items():
        assert all(np.array_equal(row[side], original[key][side]) for side in ("audio", "clean_audio"))


def test_a_whole_audiofolder_gives_every_split_and_column(exports, shards, tmp_path):
    convert("manifest", exports / "swb/audiofolder", tmp_path / "out", **QUIET)
    again = read_shards(tmp_path / "out")
    for split, rows in read_shards(shards / "swb").items():
        np.testing.assert_equal(again.pop(split), rows)  # `start` and `end` did not cut the clips again
    assert not again


def test_a_moved_export_is_found_under_audio_root(shards, tmp_path):
    convert("shards", shards / "swb", tmp_path / "old", to="kaldi", **QUIET)
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(DamageError, match="audio_root="):
        convert("manifest", tmp_path / "new/kaldi/train", tmp_path / "out", **QUIET)
    convert("manifest", tmp_path / "new/kaldi/train", tmp_path / "out", audio_root=tmp_path / "new", **QUIET)
    assert len(by_id(tmp_path / "out")) == len(by_id(shards / "swb"))


@pytest.fixture
def anonymous(tmp_path):
    """A restricted export whose names give nothing away."""
    make_shards(tmp_path / "plain", [0.2, 0.3], to="nemo")
    sidecar = tmp_path / "plain/nemo" / LICENSE_SIDECAR
    sidecar.write_text(sidecar.read_text().replace('"restricted": false', '"restricted": true'))
    convert("manifest", tmp_path / "plain/nemo/train.json", tmp_path / "secret", to=["webdataset", "nemo"], **QUIET)
    (tmp_path / "mine").mkdir()
    return tmp_path / "secret"


@pytest.mark.parametrize("route", ["path", "linked file", "linked folder", "tar", "open sidecar", "shards"])
def test_no_route_lifts_a_restriction(anonymous, exports, tmp_path, route):
    audio, mine = next(anonymous.rglob("u00000.flac")), tmp_path / "mine"
    (mine / "a.flac").symlink_to(audio)
    (mine / "folder").symlink_to(audio.parent)
    path = {"linked file": "a.flac", "linked folder": f"folder/{audio.name}"}.get(route, audio)
    (mine / "train.tsv").write_text(f"path\ttext\n{path}\thello\n")
    if route == "tar":
        (mine / "train.tsv").write_text(
            f"{anonymous}\ntrain/audio_0.tar:512:{(anonymous / 'train/audio_0.tar').stat().st_size - 512}\t1\n"
        )
    if route == "open sidecar":
        shutil.copy(exports / "voicebank/nemo" / LICENSE_SIDECAR, mine)
    source = ("shards", anonymous) if route == "shards" else ("manifest", mine / "train.tsv")
    convert(*source, tmp_path / "out", license="cc0-1.0", **QUIET)
    assert about(tmp_path / "out")["restricted"]
    with pytest.raises(DataError, match="must not be public"):
        push(tmp_path / "out", "me/mine", public=True)


def test_no_corpus_is_guessed_from_a_name(home):
    home.audio("sw02345.wav")
    home.convert("train.csv", "id,path,text\nKsponSpeech_000001,sw02345.wav,hello\n", license="mit")
    assert (about(home.out)["license"], about(home.out)["restricted"]) == ("mit", False)


@pytest.mark.parametrize(("stated", "recorded"), [(None, None), ("cc-by-4.0", "cc-by-4.0"), ("mit", "other")])
def test_an_open_export_keeps_its_credit_and_needs_its_licence_stated(exports, tmp_path, stated, recorded):
    result = convert("manifest", exports / "voicebank/nemo/train.json", tmp_path, license=stated, **QUIET)
    original = about(exports / "voicebank")
    assert about(tmp_path)["license"] == recorded and original["credit"] in about(tmp_path)["credit"]
    assert (about(tmp_path) == original) == (stated == "cc-by-4.0")
    assert any("license=cc-by-4.0" in line for line in result.account.summary()) == (stated is None)


@pytest.mark.parametrize(("stated", "recorded"), [(None, "cc-by-nc-4.0"), ("mit", "other")])
def test_a_licence_that_is_not_open_is_not_replaced(tmp_path, stated, recorded):
    make_shards(tmp_path / "plain", [0.2])
    convert("shards", tmp_path / "plain", tmp_path / "closed", to="nemo", license="cc-by-nc-4.0", **QUIET)
    convert("manifest", tmp_path / "closed/nemo/train.json", tmp_path / "out", license=stated, **QUIET)
    assert about(tmp_path / "out")["license"] == recorded


def test_a_restricted_export_in_a_bucket(shards, bucket, tmp_path):
    convert("shards", shards / "swb", f"{bucket}/out", split="dev", to="nemo", **QUIET)
    convert("manifest", f"{bucket}/out/nemo/dev.json", tmp_path, license="mit", **QUIET)
    assert about(tmp_path) == about(shards / "swb")


def test_a_damaged_sidecar_is_refused(anonymous, tmp_path):
    (anonymous / "nemo" / LICENSE_SIDECAR).write_text("")
    with pytest.raises(DamageError, match="licence is unknown"):
        convert("manifest", anonymous / "nemo/train.json", tmp_path / "out", **QUIET)


def test_an_export_is_not_overwritten_by_its_own_import(anonymous, tmp_path):
    before = tree(anonymous)
    (tmp_path / "train.csv").write_text(f"path,text\n{next(anonymous.rglob('*.flac'))},a\n")
    for manifest in (anonymous / "nemo/train.json", tmp_path / "train.csv"):
        with pytest.raises(DataError, match="holds input"):
            convert("manifest", manifest, anonymous, overwrite=True, **QUIET)
    assert tree(anonymous) == before


@pytest.mark.parametrize("name", ["librispeech", "swb", "ksponspeech", "voicebank"])
def test_resharding_keeps_every_row_and_the_licence(shards, tmp_path, name):
    convert("shards", shards / name, tmp_path / "out", shard_size="100kB", audio="wav", **QUIET)
    np.testing.assert_equal(read_shards(tmp_path / "out"), read_shards(shards / name))
    assert about(tmp_path / "out") == about(shards / name)


def test_shards_are_resampled_filtered_and_given_a_licence(tmp_path):
    make_shards(tmp_path / "first", [0.2, 0.5, 1.0])
    convert(
        "shards", tmp_path / "first", tmp_path / "out", sampling_rate=8000, max_duration=0.6, license="MIT", **QUIET
    )
    assert {key: len(row["audio"]) for key, row in by_id(tmp_path / "out").items()} == {"u00000": 1600, "u00001": 4000}
    assert about(tmp_path / "out")["license"] == "mit"


@pytest.mark.parametrize("source", [("shards", ""), ("manifest", "nemo/train/tarred_audio_manifest.json")])
def test_a_flipped_byte_in_a_shard_is_damage(tmp_path, source):
    make_shards(tmp_path / "first", [0.2, 0.5], to=["webdataset", "nemo"])
    shard = tmp_path / "first/train/audio_0.tar"
    whole = shard.read_bytes()
    shard.write_bytes(whole[:900] + bytes([whole[900] ^ 1]) + whole[901:])
    arguments = source[0], tmp_path / "first" / source[1], tmp_path / "out"
    with pytest.raises(DamageError, match="checksum"):
        convert(*arguments, **QUIET)
    shard.write_bytes(whole)
    assert convert(*arguments, **QUIET).index.splits["train"].utterances == 2
