"""What goes up, and that every reader gets it back."""

import json
import shutil

import datasets
import numpy as np
import pytest
import yaml

from speechshards.converters import convert, push, verify
from speechshards.loaders import DamageError, DataError, ShardStream, UsageError, load_dataset
from speechshards.loaders.core.storage import open_folder
from support.corpora import make_shards, read_shards, run_cli, tree

REPO = "tester/speech"
URL = f"hf://datasets/{REPO}"
QUIET = {"workers": 1, "progress": False}


def header(card):
    return yaml.safe_load(card.decode().split("---\n")[1])


def stock_ids():
    """What `datasets` finds in each split, going by the card alone."""
    splits = datasets.load_dataset(REPO, streaming=True)
    return {name: sorted(row["__key__"] for row in rows) for name, rows in splits.items()}


def skipped_splits(hub):
    return {json.loads(line)["split"] for line in hub.files(REPO)["skipped.jsonl"].splitlines()}


def ids(out):
    return {name: sorted(row["id"] for row in rows) for name, rows in read_shards(out).items()}


@pytest.mark.parametrize("corpus", ["librispeech", "swb", "ksponspeech", "voicebank"])
def test_a_private_copy_that_streams(hub, shards, corpus):
    out = shards / corpus
    expected = read_shards(out)
    pushed = push(out, REPO)
    assert hub.repos[REPO].private and len(hub.repos[REPO].commits) == 2
    assert hub.files(REPO) == {name: data for name, data in tree(out).items() if not name.startswith(".")}
    assert (pushed.url, set(pushed.splits), pushed.committed) == (f"{hub.url}/datasets/{REPO}", set(expected), True)
    assert pushed.uploaded_bytes == sum(path.stat().st_size for path in out.glob("[a-z]*/*"))
    assert stock_ids() == ids(out)
    split = pushed.splits[0]
    batches = {batch["id"][0]: batch for batch in ShardStream(URL, split, batch_size=1)}
    assert len(batches) == len(expected[split])
    for row in expected[split]:
        batch = batches[row["id"]]
        assert batch["text"] == [row["text"]]
        np.testing.assert_array_equal(batch["audio"][0] * 32768, row["audio"])


def test_our_load_dataset_gives_the_columns_of_the_corpus(hub, shards):
    push(shards / "voicebank", REPO)
    expected = {row["id"]: row for row in read_shards(shards / "voicebank")["test"]}
    rows = {row["id"]: row for row in load_dataset(REPO, split="test", streaming=True)}
    assert rows.keys() == expected.keys()
    for key, row in rows.items():
        assert (row["text"], row["phones"]) == (expected[key]["text"], expected[key]["phones"])
        np.testing.assert_array_equal(row["clean_audio"]["array"] * 32768, expected[key]["clean_audio"])


def test_stock_load_dataset_streams_with_the_types_in_the_card(hub, shards):
    push(shards / "swb", REPO)
    expected = read_shards(shards / "swb")["dev"]
    for row, stored in zip(datasets.load_dataset(REPO, streaming=True)["dev"], expected, strict=True):
        assert (row["txt"], row["json"]["start"]) == (stored["text"], stored["start"])
        np.testing.assert_array_equal(row["flac"]["array"] * 32768, stored["audio"])


def test_the_command_line(hub, shards):
    assert f"{hub.url}/datasets/{REPO}" in run_cli("push", shards / "swb", "speech", "--split", "dev").stderr
    assert run_cli("verify", URL, "--decode").returncode == 0
    assert list(json.loads(run_cli("info", URL, "--json").stdout)["splits"]) == ["dev"]


def test_an_unchanged_push_sends_nothing(hub, shards):
    push(shards / "swb", REPO)
    hub.requests.clear()
    for split in (None, "dev", ["test", "train"]):
        pushed = push(shards / "swb", REPO, split=split)
        assert (pushed.committed, pushed.uploaded_bytes) == (False, 0)
    assert not hub.matching("^(POST|PUT)")


def test_one_more_split_keeps_the_others(hub, corpora, tmp_path):
    whole = convert("swb", corpora / "swb", tmp_path / "whole", min_duration=1.5, **QUIET).index
    for split in whole.splits:
        convert("swb", corpora / "swb", tmp_path / split, split=split, min_duration=1.5, **QUIET)
        push(tmp_path / split, REPO)
    assert len(hub.uploads) == len(set(hub.uploads)) == 2 * len(whole.splits)
    assert stock_ids() == ids(tmp_path / "whole")
    assert verify(URL, workers=1) == whole
    assert len(skipped_splits(hub)) > 1
    assert not push(tmp_path / "dev", REPO).committed


def test_nothing_of_the_other_splits_goes_up(hub, shards):
    push(shards / "swb", REPO, split="dev")
    assert set(hub.files(REPO)) == {"README.md", "index.json", "skipped.jsonl", "dev/audio_0.tar", "dev/index.parquet"}
    assert skipped_splits(hub) <= {"dev", None}
    assert [each["name"] for each in header(hub.files(REPO)["README.md"])["dataset_info"]["splits"]] == ["dev"]


def test_manifests_strays_and_local_paths_stay_at_home(hub, corpora, tmp_path, caplog):
    out, lexicon = tmp_path / "out", tmp_path / "my.dict"
    lexicon.write_text("HELLO  HH AH0 L OW1\n")
    formats = ["webdataset", "nemo", "deepspeech"]
    convert("voicebank", corpora / "voicebank", out, to=formats, merge="all=train+valid", lexicon=lexicon, **QUIET)
    (out / "train" / "audio_7.tar").write_text("stray")
    (out / "README.md").write_text(f"My notes, from {tmp_path}")
    push(out, REPO)
    assert "your edits do not go up" in caplog.text
    index, files = verify(URL, workers=1), hub.files(REPO)
    assert set(files) == {*index.file_names(), "index.json"}
    assert {name.partition("/")[0] for name in files if "/" in name} == set(index.splits)
    assert not index.merges and {tuple(split.formats) for split in index.splits.values()} == {("webdataset",)}
    for secret in (str(tmp_path.parent), hub.token, "stray", "deepspeech"):
        assert not [name for name, data in files.items() if secret.encode() in data]


def test_the_card_has_licence_and_credit(hub, shards):
    push(shards / "librispeech", REPO, public=True)
    card = hub.files(REPO)["README.md"]
    assert header(card)["license"] == "cc-by-4.0" and b"Panayotov" in card


def test_edits_to_the_card_on_the_hub_survive(hub, shards):
    push(shards / "swb", REPO, split="dev")
    edited = hub.files(REPO)["README.md"].replace(b"---\n", b"---\nextra_gated_prompt: Ask us\n", 1) + b"Our notes.\n"
    hub.write(REPO, {"README.md": edited})
    assert not push(shards / "swb", REPO, split="dev").committed
    for split in ("test", "train"):
        push(shards / "swb", REPO, split=split)
    card = hub.files(REPO)["README.md"]
    assert card.endswith(b"Our notes.\n") and header(card)["extra_gated_prompt"] == "Ask us"
    assert stock_ids() == ids(shards / "swb")


def test_files_deleted_on_the_hub_come_back(hub, shards):
    push(shards / "swb", REPO)
    before = hub.files(REPO)
    hub.write(REPO, {"dev/audio_0.tar": None, "test/audio_0.tar": b"cut", "README.md": None, "skipped.jsonl": None})
    push(shards / "swb", REPO)
    assert hub.files(REPO) == before


@pytest.mark.parametrize("large_kinds", [(".tar", ".parquet"), ()], ids=["lfs", "inline"])
def test_from_a_bucket(hub, bucket, tmp_path, monkeypatch, large_kinds):
    hub.large_kinds = large_kinds
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    for out in (f"{bucket}/out", tmp_path / "out"):
        make_shards(out, [1] * 6, shard_size="60kB")
    push(f"{bucket}/out", REPO)
    assert hub.files(REPO) == {name: data for name, data in tree(tmp_path / "out").items() if name[0] != "."}
    assert not list(scratch.iterdir())


def test_a_large_shard_from_a_bucket(hub, bucket):
    make_shards(bucket, [300, 300], audio="wav")
    push(bucket, REPO)
    shard = hub.files(REPO)["train/audio_0.tar"]
    assert len(shard) > 19e6 and shard == open_folder(bucket).read("train/audio_0.tar")


def test_a_damaged_shard_in_a_bucket_does_not_go_up(hub, bucket):
    make_shards(bucket, [1] * 3)
    folder = open_folder(bucket)
    folder.write("train/audio_0.tar", folder.read("train/audio_0.tar").replace(b"fLaC", b"fLaK", 1))
    with pytest.raises(DamageError, match=rf"^{bucket}/train/audio_0.tar: utterance u\d+ does not match"):
        push(bucket, REPO)
    assert not hub.files(REPO) and len(hub.uploads) <= 1


@pytest.mark.parametrize("name", ["test/audio_0.tar", "test/index.parquet", "skipped.jsonl", "index.json"])
@pytest.mark.parametrize("harm", [lambda data: data + b"x", lambda data: data[:9] + b"?" + data[10:]])
def test_damage_is_found_before_anything_goes_up(hub, shards, tmp_path, name, harm):
    out = shutil.copytree(shards / "swb", tmp_path / "out")
    (out / name).write_bytes(harm((out / name).read_bytes()))
    with pytest.raises(DamageError, match=name):
        push(out, REPO)
    assert not hub.repos


def test_wrong_requests(hub, shards, tmp_path):
    with pytest.raises(DataError, match=r"no split 'valid'\. Choose from: train, dev, test"):
        push(shards / "swb", REPO, split="valid")
    with pytest.raises(DataError, match="unfinished"):
        push(tmp_path, REPO)
    for name in ("a/b/c", "", f"{hub.url}/datasets/{REPO}"):
        with pytest.raises(UsageError, match="not a repository id"):
            push(shards / "swb", name)
    assert not hub.requests


@pytest.mark.parametrize(
    ("corpus", "options", "difference"),
    [
        ("voicebank", {}, "source: swb there, voicebank here"),
        ("swb", {"sampling_rate": 8000}, "sampling_rate: 16000 there, 8000 here"),
        ("swb", {"tags": True}, "tags: False there, True here"),
    ],
)
def test_another_source_or_other_settings_are_refused(hub, corpora, shards, tmp_path, corpus, options, difference):
    push(shards / "swb", REPO, split="dev")
    convert(corpus, corpora / corpus, tmp_path, split="test", **options, **QUIET)
    hub.requests.clear()
    with pytest.raises(DataError, match=difference):
        push(tmp_path, REPO)
    assert not hub.matching("^(POST|PUT)")


@pytest.mark.parametrize("name", ["README.md", "index.json", "train/audio_0.tar", ".gitignore"])
def test_someone_elses_repository_is_refused(hub, shards, name):
    hub.write(REPO, {name: b"{}"})
    with pytest.raises(DataError, match="not ours") as refusal:
        push(shards / "swb", REPO)
    assert name in str(refusal.value) and not hub.matching("^(POST|PUT)")


def test_a_stranger_among_our_files_is_refused(hub, shards):
    push(shards / "swb", REPO, split="dev")
    hub.write(REPO, {"dev/audio_1.tar": b"theirs"})
    with pytest.raises(DataError, match=r"not ours, such as dev/audio_1\.tar"):
        push(shards / "swb", REPO)


def test_a_running_stream_keeps_the_version_that_it_opened(hub, tmp_path):
    for name, durations in (("old", [1] * 4), ("new", [2] * 3)):
        make_shards(tmp_path / name, durations)
    push(tmp_path / "old", REPO)
    stream = ShardStream(URL, batch_size=8)
    push(tmp_path / "new", REPO)
    assert [list(batch["lengths"]) for batch in stream] == [[16000] * 4]
    assert [list(batch["lengths"]) for batch in ShardStream(URL, batch_size=8)] == [[32000] * 3]
