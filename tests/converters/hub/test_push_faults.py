"""Long pushes, and all that can happen to them."""

import math
import os
import signal
import subprocess
import time
from collections import Counter

import datasets
import pytest
from huggingface_hub import HfApi, get_session
from huggingface_hub.utils import are_progress_bars_disabled

from speechshards.converters import push, verify
from speechshards.converters.hub import plan
from speechshards.converters.hub.repository import Repository
from speechshards.loaders.core.errors import DataError, StorageError
from speechshards.loaders.core.format.index import Index
from support.corpora import CLI, make_shards, read_shards

REPO = "tester/speech"
URL = f"hf://datasets/{REPO}"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Folders with equal settings and one utterance to a shard, by their number of shards."""
    root = tmp_path_factory.mktemp("versions")
    for count in (2, 3, 9, 14):
        make_shards(root / str(count), [0.1 + count / 100] * count, shard_size=1)
    return {count: root / str(count) for count in (2, 3, 9, 14)}


@pytest.fixture
def small_commits(hub, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_COMMIT", 4)
    hub.files_per_commit = 8


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "0")


def seen_at(commit):
    """The rows that stock `datasets` finds there, which our index must agree with. None if both refuse."""
    if "index.json" not in commit.files:
        with pytest.raises((FileNotFoundError, ValueError), match=r"(?i)data files|unfinished|empty"):
            datasets.load_dataset(REPO, streaming=True, revision=commit.sha)
        return None
    rows = datasets.load_dataset(REPO, streaming=True, revision=commit.sha, split="train")
    durations = Counter(row["json"]["duration"] for row in rows)
    assert len(durations) == 1, "a mixture"
    assert verify(f"{URL}@{commit.sha}", workers=1).splits["train"].utterances == durations.total()
    return durations.total()


def assert_holds_only(hub, out):
    files = hub.files(REPO)
    index = Index.decode(files["index.json"], REPO)
    assert set(files) == {*index.file_names(), "index.json"}
    assert [files[shard.name] for shard in index.splits["train"].shards] == [
        (out / f"train/audio_{n}.tar").read_bytes() for n in range(len(read_shards(out)["train"]))
    ]


@pytest.mark.parametrize("counts", [(9, 2), (3, 2, 9, 3)])
def test_readers_see_one_version_at_every_commit(hub, versions, small_commits, counts):
    before = None
    for count in counts:
        first = len(hub.repos[REPO].commits) if hub.repos else 1
        push(versions[count], REPO)
        seen = [seen_at(commit) for commit in hub.repos[REPO].commits[first:]]
        switch = seen.index(count)
        assert seen == [before] * switch + [count] * (len(seen) - switch)
        assert (len(seen) > 1) == (max(count, before or 0) > 3)
        assert_holds_only(hub, versions[count])
        assert not push(versions[count], REPO).committed
        before = count


def test_commits_stay_under_the_hubs_advice(hub, tmp_path):
    make_shards(tmp_path, [0.05] * 101, shard_size=1)
    push(tmp_path, REPO)
    assert [commit.changes < 100 for commit in hub.repos[REPO].commits[1:]] == [True, True]
    assert_holds_only(hub, tmp_path)


@pytest.mark.parametrize(("commits_made", "then"), [(0, 14), (2, 14), (2, 3), (3, 9), (4, 14), (4, 3), (5, 9)])
def test_any_interrupted_replacement_is_finished_or_undone(hub, versions, small_commits, impatient, commits_made, then):
    push(versions[9], REPO)
    hub.answer(503, math.inf, "POST .*/commit/", skip=commits_made)
    with pytest.raises(StorageError, match="503"):
        push(versions[14], REPO)
    hub.heal()
    push(versions[then], REPO)
    assert_holds_only(hub, versions[then])
    assert len(hub.uploads) == len(set(hub.uploads))


def test_an_unfinished_first_push_gives_way_to_another(hub, versions, small_commits, impatient):
    hub.answer(503, 1, "POST .*/commit/", skip=2)
    with pytest.raises(StorageError):
        push(versions[14], REPO)
    with pytest.raises(DataError, match="unfinished"):
        verify(URL)
    push(versions[3], REPO)
    assert_holds_only(hub, versions[3])


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_push_does_not_send_finished_shards_again(hub, lfs, versions, sign):
    hub.answer(503, math.inf, "PUT /lfs/", headers={"Retry-After": "60"}, skip=5)
    with subprocess.Popen([*CLI, "push", versions[14], REPO], stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and (len(hub.uploads) < 5 or len(hub.matching("PUT")) < 9):
            time.sleep(0.02)
        os.kill(child.pid, sign)
        assert "Traceback" not in child.communicate(timeout=50)[1] and child.returncode
    assert len(hub.uploads) == 5 and not hub.files(REPO)
    hub.heal()
    hub.requests.clear()
    push(versions[14], REPO)
    assert len(hub.matching("PUT")) == 15 - 5
    assert_holds_only(hub, versions[14])


@pytest.fixture
def pauses(monkeypatch):
    """Those of the client's own retries, which pass at once."""
    taken = []
    monkeypatch.setattr("huggingface_hub.utils._http.time", type("Clock", (), {"sleep": taken.append}))
    return taken


LFS_STEPS = ["/batch", "PUT", "POST /lfs"]
STEPS = [
    "GET /api/datasets/[^/]+/[^/]+$",
    "/tree/",
    "/resolve/",
    "/preupload/",
    "/xet-write-token/",
    "/v1/xorbs/",
    "/v1/shards",
    "/commit/",
]


@pytest.mark.parametrize("step", [*STEPS, *LFS_STEPS, "/repos/create", "/validate-yaml"])
def test_every_request_survives_faults(hub, versions, pauses, step, request):
    if step in LFS_STEPS:
        request.getfixturevalue("lfs")
    hub.answer(429, 2, step)
    hub.answer(502, 1, step)
    hub.cut(0, 1, step)
    assert push(versions[2], REPO).committed
    assert len(hub.matching(step)) > 3 and len(hub.repos[REPO].commits) == 2
    assert_holds_only(hub, versions[2])


def test_an_outage_that_outlasts_the_clients_own_retries(hub, lfs, versions, pauses):
    hub.answer(503, 30, "PUT")
    push(versions[2], REPO)
    assert_holds_only(hub, versions[2])


def test_a_failure_without_a_status_is_retried(hub, versions, monkeypatch):
    failures, preupload = [RuntimeError("Data processing error: CAS service error")], HfApi.preupload_lfs_files

    def flaky(*arguments, **options):
        if failures:
            raise failures.pop()
        return preupload(*arguments, **options)

    monkeypatch.setattr(HfApi, "preupload_lfs_files", flaky)
    push(versions[2], REPO)
    assert_holds_only(hub, versions[2])


def test_it_waits_as_long_as_the_hub_asks(hub, versions):
    hub.answer(429, 1, "/commit/", headers={"RateLimit": '"api";r=0;t=1'})
    started = time.monotonic()
    push(versions[2], REPO)
    assert time.monotonic() - started >= 1 and len(hub.matching("/commit/")) == 2


def test_a_silent_connection_times_out_and_the_client_is_left_as_it_was(hub, versions, monkeypatch):
    monkeypatch.setattr("speechshards.converters.hub.repository.longest_silence", lambda _: 0.25)
    before = get_session().timeout, are_progress_bars_disabled()
    hub.stall(0, 1, "/commit/")
    assert push(versions[2], REPO).committed and len(hub.repos[REPO].commits) == 2
    assert (get_session().timeout, are_progress_bars_disabled()) == before


@pytest.mark.parametrize("step", ["/xet-write-token/", "/v1/xorbs/", "/shards"])
@pytest.mark.parametrize(("status", "cause"), [(401, "does not accept the token"), (403, "does not let this token")])
def test_a_refusal_through_xet_ends_the_push_at_once(hub, versions, step, status, cause):
    hub.answer(status, math.inf, step)
    with pytest.raises(StorageError, match=f"{cause}.*hf auth login"):
        push(versions[2], REPO)
    assert len(hub.matching("/preupload/")) <= 3  # once for each file


def test_a_token_that_is_renewed_during_a_push_is_taken_up(hub, versions, monkeypatch):
    def renew_during_first_upload(client):
        if "/preupload/" in client.path and hub.token != "hf_renewed":
            monkeypatch.setenv("HF_TOKEN", "hf_renewed")
            hub.token = "hf_renewed"
        serve(client)

    serve, hub.serve = hub.serve, renew_during_first_upload
    push(versions[3], REPO)
    assert hub.token == "hf_renewed"
    assert_holds_only(hub, versions[3])


@pytest.mark.parametrize("protocol", ["hub", "lfs"])
def test_a_full_quota_gives_the_remedy(hub, versions, protocol, request):
    request.getfixturevalue(protocol)
    hub.quota = 30_000
    with pytest.raises(StorageError, match=r"storage on the Hub is full.*upgrade"):
        push(versions[14], REPO)
    assert hub.uploads and not hub.files(REPO)
    hub.quota = math.inf
    push(versions[14], REPO)
    assert len(hub.uploads) == 15


def before_each_commit(monkeypatch, action):
    commit = Repository.commit
    monkeypatch.setattr(Repository, "commit", lambda *arguments: (action(), commit(*arguments)))


def test_two_pushes_at_once_keep_both_splits(hub, shards, monkeypatch):
    waiting = ["test"]
    before_each_commit(monkeypatch, lambda: waiting and push(shards / "swb", REPO, split=waiting.pop()))
    push(shards / "swb", REPO, split="dev")
    assert set(verify(URL, workers=1).splits) == {"dev", "test"}


def test_it_gives_way_to_a_writer_that_never_stops(hub, versions, monkeypatch):
    before_each_commit(monkeypatch, lambda: hub.write(REPO, {".gitattributes": os.urandom(8)}))
    with pytest.raises(StorageError, match="someone else"):
        push(versions[2], REPO)
    assert not hub.files(REPO)


def test_a_shard_that_changes_on_its_way_is_not_committed(hub, tmp_path, monkeypatch):
    make_shards(tmp_path, [1])
    upload = Repository.upload

    def spoil(repository, name, content):
        if name.endswith(".tar"):
            (tmp_path / name).write_bytes(b"something else")
        return upload(repository, name, content)

    monkeypatch.setattr(Repository, "upload", spoil)
    with pytest.raises(DataError, match="changed while it went up"):
        push(tmp_path, REPO)
    assert not hub.files(REPO)
