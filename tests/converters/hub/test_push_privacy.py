"""Nothing becomes public by accident, and licensed audio never does."""

from dataclasses import replace

import datasets
import numpy as np
import pytest
import soundfile

from speechshards.converters import convert, push
from speechshards.converters.hub.repository import Repository
from speechshards.loaders import DataError, StorageError, load_dataset
from speechshards.loaders.core.corpus.about import About
from speechshards.loaders.core.format.index import Index
from speechshards.loaders.core.storage.folder import open_folder
from support.corpora import make_shards, run_cli

REPO = "tester/speech"
QUIET = {"workers": 1, "progress": False}


def relabel(out, **changes):
    (out / "index.json").write_bytes(replace(Index.read(open_folder(out)), **changes).encode())
    return out


def test_a_public_repository_is_refused_before_the_first_byte(hub, shards):
    hub.write(REPO, {}, private=False)
    result = run_cli("push", shards / "librispeech", REPO)
    assert result.returncode == 1 and "is a public repository" in result.stderr and "Traceback" not in result.stderr
    assert not hub.matching("^(POST|PUT)") and not hub.repos[REPO].private


@pytest.mark.parametrize("moment", ["create", "commit"])
def test_a_repository_that_turns_public_meanwhile_gets_nothing(hub, shards, monkeypatch, moment):
    original = getattr(Repository, moment)

    def late(*arguments):
        hub.write(REPO, {})
        hub.repos[REPO].private = False
        return original(*arguments)

    monkeypatch.setattr(Repository, moment, late)
    with pytest.raises(DataError, match="is a public repository"):
        push(shards / "swb", REPO)
    assert not hub.files(REPO) and bool(hub.uploads) == (moment == "commit")


def test_open_data_can_be_published(hub, shards):
    push(shards / "voicebank", REPO, split="test", public=True)
    assert not hub.repos[REPO].private
    with pytest.raises(DataError, match="--public"):
        push(shards / "voicebank", REPO)
    assert push(shards / "voicebank", REPO, public=True).committed


def test_a_private_repository_stays_private(hub, shards, caplog):
    hub.write(REPO, {})
    assert push(shards / "librispeech", REPO, public=True).committed
    assert hub.repos[REPO].private and "stays so" in caplog.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "licence is unknown"),
        ({"about": About(license="other")}, "not known to be open"),
        ({"about": About(license="cc-by-nc-4.0")}, "not known to be open"),
        ({"about": About(license="cc-by-4.0", restricted=True)}, "must not be public"),
        ({"about": About(license="cc-by-4.0"), "source": "swb"}, "must not be public"),
    ],
)
def test_publishing_needs_an_open_licence(hub, tmp_path, changes, cause):
    make_shards(tmp_path, [1])
    with pytest.raises(DataError, match=cause):
        push(relabel(tmp_path, **changes), REPO, public=True)
    assert not hub.requests
    assert push(tmp_path, REPO).committed


def load(corpus, corpora, **options):
    return load_dataset(f"loaders/{corpus}", data_dir=corpora / corpus, split="dev", **options)


def anonymous(row):
    return {"audio": {"array": row["audio"]["array"] / 2, "sampling_rate": 16000}}


def resharded(corpus, corpora, shards, work):
    return "shards", shards / corpus


def exported(corpus, corpora, shards, work):
    convert(corpus, corpora / corpus, work, split="dev", to="nemo", **QUIET)
    return "manifest", work / "nemo/dev.json"


def exported_and_moved(corpus, corpora, shards, work):
    exported(corpus, corpora, shards, work / "old")
    return "manifest", (work / "old/nemo").rename(work / "moved") / "dev.json"


def audio_folder_alone(corpus, corpora, shards, work):
    exported(corpus, corpora, shards, work / "old")
    (work / "old/nemo/speechshards-license.json").unlink()
    audio = next(work.rglob("*.flac"))
    (work / "dev.csv").write_text(f"path,text\n{audio.rename(audio.with_name('a.flac'))},hello\n")
    return "manifest", work / "dev.csv"


def in_place_in_shards(corpus, corpora, shards, work):
    convert(corpus, corpora / corpus, work, split="dev", to=["webdataset", "lhotse"], in_place=True, **QUIET)
    return "manifest", next(work.glob("lhotse/*cuts_dev*"))


def in_place_in_loose_files(corpus, corpora, shards, work):
    exported(corpus, corpora, shards, work / "old")
    convert("manifest", work / "old/nemo/dev.json", work / "new", to="nemo", in_place=True, **QUIET)
    for record in (work / "old/index.json", work / "old/nemo/speechshards-license.json"):
        record.unlink()
    return "manifest", work / "new/nemo/dev.json"


def mapped(corpus, corpora, shards, work):
    return [load(corpus, corpora).select_columns(["audio", "text"]).map(anonymous)]


def mapped_as_a_stream(corpus, corpora, shards, work):
    return [load(corpus, corpora, streaming=True).select_columns(["audio", "text"]).map(anonymous)]


def made_a_stream(corpus, corpora, shards, work):
    return [load_dataset(shards / corpus, split="dev").to_iterable_dataset().map(anonymous)]


def saved(corpus, corpora, shards, work):
    mapped(corpus, corpora, shards, work)[0].save_to_disk(work)
    return [datasets.load_from_disk(work)]


def export_by_stock_datasets(corpus, corpora, shards, work):
    exported(corpus, corpora, shards, work)
    paths = [str(path) for path in work.rglob("*.flac")]
    return [datasets.Dataset.from_dict({"audio": paths}).cast_column("audio", datasets.Audio())]


def shards_by_stock_datasets(corpus, corpora, shards, work):
    files = [str(path) for path in (shards / corpus).glob("dev/*.tar")]
    return [load_dataset("webdataset", data_files=files, split="train")]


ROUTES = [
    *(resharded, exported, exported_and_moved, audio_folder_alone, in_place_in_shards, in_place_in_loose_files),
    *(mapped, mapped_as_a_stream, made_a_stream, saved, export_by_stock_datasets, shards_by_stock_datasets),
]


@pytest.mark.parametrize(("corpus", "title"), [("swb", "Switchboard"), ("ksponspeech", "KsponSpeech")])
@pytest.mark.parametrize("route", ROUTES)
def test_licensed_audio_is_never_published(hub, corpora, shards, tmp_path, corpus, title, route):
    convert(*route(corpus, corpora, shards, tmp_path / "work"), tmp_path / "out", license="mit", **QUIET)
    asked = len(hub.requests)
    for out in (shards / corpus, tmp_path / "out"):
        with pytest.raises(DataError, match=f"{title}.*must not be public"):
            push(out, REPO, public=True)
    assert len(hub.requests) == asked


def test_ones_own_recordings_can_be_published_without_their_paths(hub, tmp_path):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/a.wav", np.linspace(-0.5, 0.5, 16000), 16000)
    (tmp_path / "in/broken.wav").write_text("not audio")
    lines = (f"{name},{tmp_path}/in/{name}.wav,hello\n" for name in ("a", "broken", "absent"))
    (manifest := tmp_path / "in/train.csv").write_text("id,audio,text\n" + "".join(lines))
    options = {"license": "cc-by-4.0", "credit": "Our lab", "audio_root": tmp_path, "skip_damaged": True}
    convert("manifest", manifest, tmp_path / "out", **options, **QUIET)
    push(tmp_path / "out", REPO, public=True)
    files = hub.files(REPO)
    assert b"Our lab" in files["README.md"] and b"broken" in files["skipped.jsonl"]
    assert not [name for name, data in files.items() if str(tmp_path).encode() in data]


def test_the_token_comes_from_the_usual_login(hub, shards, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(StorageError, match=r"not logged in.*hf auth login"):
        push(shards / "swb", REPO)
    assert not hub.requests
    assert push(shards / "swb", REPO, split="dev", token=hub.token).committed
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(saved := tmp_path / "token"))
    saved.write_text(hub.token)
    assert push(shards / "swb", REPO).committed


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(("token", "cause"), [("hf_stale", "does not accept"), ("hf_reads", "does not let")])
def test_a_token_that_may_not_write_gives_the_remedy(hub, shards, exists, token, cause):
    if exists:
        hub.write(REPO, {})
    with pytest.raises(StorageError, match=f"{cause}.*hf auth login") as refusal:
        push(shards / "swb", REPO, token=token)
    assert token not in str(refusal.value) and not hub.uploads
