"""`push`: look at the repository, make the next commit, and go on until none is left. So a rerun is a resume."""

import logging
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete

from ...loaders.core.errors import StorageError
from ...loaders.core.format import Shard, Sidecar
from ...loaders.core.progress import show_progress
from ...loaders.core.storage import Location, open_folder
from ...loaders.core.workers import Task, Workers
from ..request import listed
from .outgoing import Outgoing
from .plan import PushPlan
from .repository import Repository, borrow_client
from .sharing import refuse_to_publish

log = logging.getLogger(__name__)

_UPLOADS_AT_ONCE = 4
_SETBACKS = 3  # commits that bring the end no nearer, before giving up


@dataclass(frozen=True)
class Push:
    url: str
    splits: list[str]
    uploaded_bytes: int  # of the shards and tables that the repository lacked
    committed: bool


def push(
    out: Location,
    repo_id: str,
    *,
    split: str | Iterable[str] | None = None,
    public: bool = False,
    token: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Push:
    """Upload an output folder's shards to a dataset repository on the Hub, which is private unless `public` is set.

    Splits that are there already stay. After an interruption, the same call goes on where it stopped.
    """
    outgoing = Outgoing(open_folder(out, storage_options), listed(split))
    if public:
        refuse_to_publish(outgoing.folder, outgoing.index)
    with borrow_client():
        repository = Repository(repo_id, token, may_be_public=public)
        plan = PushPlan(outgoing, repository.head())
        if public and repository.is_private:
            log.warning(f"{repository.id}: is private, and stays so. To publish it, change that in its settings.")
        if plan.keeps_edits:
            log.warning(f"{repository.id}: its card was edited, so its text is kept. Update its figures yourself.")
        if plan.card:
            repository.check_card(plan.card)
        if committed := bool(plan.steps):
            if outgoing.folder.is_local:  # so that damage comes to light now, not hours into the upload
                shards = [file for file in plan.uploads.values() if isinstance(file, Shard)]
                Workers(progress=progress).run("Checking", [Task(partial(outgoing.check, s), s.size) for s in shards])
            if not plan.head.sha:
                plan = PushPlan(outgoing, repository.create())
        total = sum(file.size for file in plan.uploads.values())
        sent: dict[str, int] = {}
        with show_progress("Pushing", total, lambda: sum(list(sent.values())), progress):
            _carry_out(plan, outgoing, repository, sent)
    return Push(repository.url, outgoing.splits, sum(sent.values()), committed)


def _carry_out(plan: PushPlan, outgoing: Outgoing, repository: Repository, sent: dict[str, int]) -> None:
    fewest, setbacks = plan.steps, 0
    while plan.steps:
        commit = plan.next_commit()
        operations = _upload(commit.uploads, outgoing, repository, sent)
        operations += [CommitOperationAdd(name, data) for name, data in commit.texts.items()]
        repository.commit(plan.head.sha, commit.title, [*operations, *map(CommitOperationDelete, commit.removals)])
        plan = PushPlan(outgoing, repository.head())
        setbacks, fewest = setbacks + 1 if plan.steps >= fewest else 0, min(fewest, plan.steps)
        if setbacks > _SETBACKS:
            raise StorageError(f"{repository.id}: someone else keeps changing it. Push again when they have finished.")


def _upload(
    files: dict[str, Shard | Sidecar], outgoing: Outgoing, repository: Repository, sent: dict[str, int]
) -> list[Any]:
    stop = threading.Event()

    def upload(name: str) -> CommitOperationAdd | None:
        if stop.is_set():
            return None
        try:
            with outgoing.open(files[name]) as content:
                addition = repository.upload(name, content)
        except BaseException:
            stop.set()
            raise
        sent[name] = files[name].size
        return addition

    # Unlike an executor, this pool lets Ctrl-C end the program without waiting for the uploads under way.
    with ThreadPool(_UPLOADS_AT_ONCE) as pool:
        return pool.map(upload, files, chunksize=1)
