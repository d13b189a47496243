"""The audio that is still to be encoded, as tasks."""

import pickle
from collections import defaultdict
from functools import partial

from ..archives.files import File, LooseFile
from ..audio.render import Segment
from ..storage.folder import Folder
from .jobs import Job, by_archive
from .spool import REEL_SIZE, Spool
from .tasks import TarTask, encode
from .workers import Task, in_groups, usable_cores

_WINDOW = 1 << 15  # files that are put in reading order together
_TASKS_PER_WORKER = 16
_MOST_JOBS_PER_TASK = 2048
_REQUESTS = 8


class Backlog:
    def __init__(self, spool: Spool, scratch: Folder, workers: int | None) -> None:
        self._spool = spool
        self._scratch = scratch
        self._workers = workers
        self._window: dict[File, Job] = {}
        self._sealed: dict[File, list[Job]] = defaultdict(list)
        self._tasks: list[Task[None]] = []

    def add(self, file: File, segment: Segment) -> None:
        if file not in self._window:
            if len(self._window) == _WINDOW:
                self._close_window()
            self._window[file] = Job(file, [])
        self._window[file].segments.append(segment)

    def take_tasks(self) -> list[Task[None]]:
        self._close_window()
        tasks: list[Task[None]] = []
        while self._sealed:  # first, since they are the longest
            archive, jobs = self._sealed.popitem()
            task = TarTask(archive, self._scratch, self._spool, self._workers)
            tasks.append(Task(partial(task.encode, jobs), archive.size, task.fraction_done))
        tasks, self._tasks = tasks + self._tasks, []
        return tasks

    def _close_window(self) -> None:
        free, sealed = by_archive(self._window.values())
        self._window = {}
        for archive, jobs in sealed.items():
            self._sealed[archive] += jobs
        share = sum(job.file.size for job in free) // (_TASKS_PER_WORKER * (self._workers or usable_cores()))
        task_size = min(REEL_SIZE, max(1 << 20, share))
        for jobs in in_groups(free, lambda job: max(job.file.size, task_size // _MOST_JOBS_PER_TASK), task_size):
            call = partial(_encode_pickled, pickle.dumps(jobs), self._spool)  # a quarter of the memory, while it waits
            self._tasks.append(Task(call, sum(job.file.size for job in jobs)))


def _encode_pickled(data: bytes, spool: Spool) -> None:
    jobs = pickle.loads(data)
    encode(jobs, spool, _REQUESTS if all(_is_small_and_remote(job.file) for job in jobs) else 1)


def _is_small_and_remote(file: File) -> bool:
    """Then the wait for an answer takes longer than the work."""
    return isinstance(file, LooseFile) and not file.folder.is_local and file.size < 2 << 20
