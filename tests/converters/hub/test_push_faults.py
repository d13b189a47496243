"""Long pushes, and all that can happen to them."""

import json
import math
import os
import signal
import subprocess
import threading
import time
from collections import Counter

import datasets
import pytest
from huggingface_hub import HfApi, get_session
from huggingface_hub.utils import are_progress_bars_disabled

from speechshards.converters import push, verify
from speechshards.loaders import DataError, StorageError
from support.corpora import CLI, make_shards, run_cli, tree

REPO = "tester/speech"
URL = f"hf://datasets/{REPO}"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Folders with equal settings and one utterance to a shard, by their number of shards."""
    root = tmp_path_factory.mktemp("versions")
    counts = 2, 3, 14, 95, 96, 191  # a commit holds 95 files, of which one is the table
    for count in counts:
        make_shards(root / str(count), [0.01 + count / 16000] * count, shard_size=1)
    return {count: root / str(count) for count in counts}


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
    split = json.loads(files["index.json"])["splits"]["train"]
    names = [each["name"] for each in (*split["shards"], split["table"])]
    assert set(files) == {*names, "index.json", "README.md", "skipped.jsonl"}
    assert {name.partition("/")[2]: files[name] for name in names} == tree(out / "train")


def start_with(hub, out):
    """As after a push of that folder, in a fraction of the time."""
    hub.write(REPO, {name: data for name, data in tree(out).items() if not name.startswith(".")})


@pytest.mark.slow
@pytest.mark.parametrize("counts", [(191, 2), (3, 2, 96, 3)])
def test_readers_see_one_version_at_every_commit(hub, lfs, versions, counts):
    before = None
    for count in counts:
        first = len(hub.repos[REPO].commits) if hub.repos else 1
        push(versions[count], REPO)
        commits = hub.repos[REPO].commits[first:]
        seen = list(map(seen_at, commits))
        switch = seen.index(count)
        assert seen == [before] * switch + [count] * (len(seen) - switch)
        assert (len(seen) > 1) == (max(count, before or 0) > 94)
        assert max(commit.changes for commit in commits) < 100  # as the Hub advises
        assert_holds_only(hub, versions[count])
        assert not push(versions[count], REPO).committed
        before = count


@pytest.mark.slow
@pytest.mark.parametrize(("commits_made", "then"), [(0, 96), (1, 96), (1, 3), (1, 95), (2, 96), (2, 3), (2, 95)])
def test_any_interrupted_replacement_is_finished_or_undone(hub, lfs, versions, impatient, commits_made, then):
    """Its three commits prepare, switch and tidy."""
    start_with(hub, versions[95])
    hub.answer(503, math.inf, "POST .*/commit/", skip=commits_made)
    with pytest.raises(StorageError, match="503"):
        push(versions[96], REPO)
    hub.heal()
    push(versions[then], REPO)
    assert_holds_only(hub, versions[then])
    assert len(hub.uploads) == len(set(hub.uploads))


def test_an_unfinished_first_push_gives_way_to_another(hub, lfs, versions, impatient):
    hub.answer(503, 1, "POST .*/commit/", skip=1)
    with pytest.raises(StorageError):
        push(versions[96], REPO)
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
    monkeypatch.setenv("SPEECHSHARDS_RETRY_SECONDS", "4")  # which allows a commit 8 seconds of silence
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
    def renew():
        monkeypatch.setenv("HF_TOKEN", "hf_renewed")
        hub.token = "hf_renewed"

    hub.before("/preupload/", renew)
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


def test_two_pushes_at_once_keep_both_splits(hub, shards):
    waiting, others = ["test"], []
    hub.before(
        "/commit/", lambda: waiting and others.append(run_cli("push", shards / "swb", REPO, "--split", waiting.pop()))
    )
    push(shards / "swb", REPO, split="dev")
    assert [other.returncode for other in others] == [0]
    assert set(verify(URL, workers=1).splits) == {"dev", "test"}


def test_it_gives_way_to_a_writer_that_never_stops(hub, versions):
    hub.before("/commit/", lambda: hub.write(REPO, {".gitattributes": os.urandom(8)}))
    with pytest.raises(StorageError, match="someone else"):
        push(versions[2], REPO)
    assert not hub.files(REPO)


def test_a_shard_that_changes_on_its_way_is_not_committed(hub, tmp_path):
    make_shards(tmp_path, [1])
    both = threading.Barrier(2, lambda: (tmp_path / "train/audio_0.tar").write_bytes(b"something else"), timeout=30)
    hub.before("/preupload/", both.wait)  # the shard and the table have passed their checks by then
    with pytest.raises(DataError, match="changed while it went up"):
        push(tmp_path, REPO)
    assert not hub.files(REPO)
