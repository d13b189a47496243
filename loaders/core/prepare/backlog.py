"""The audio that is still to be encoded, as tasks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ..archives import File, LooseFile
from ..audio import Segment
from ..storage import Folder
from ..tables.overflow import OverflowList
from ..tables.squeezed import expand, squeeze
from ..workers import Deferred, Task, in_groups, usable_cores
from .jobs import Job, by_archive
from .spool import REEL_SIZE, Spool
from .tasks import TarTask, encode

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
        self._waiting = OverflowList()

    def add(self, file: File, segment: Segment) -> Iterator[Task[None]]:
        """Yields the tasks that can start now."""
        if file not in self._window:
            if len(self._window) == _WINDOW:
                yield from self._close_window()
            self._window[file] = Job(file, [])
        self._window[file].segments.append(segment)

    def finish(self) -> Iterator[Task[None]]:
        shorter = list(self._close_window())
        while self._sealed:
            archive, jobs = self._sealed.popitem()
            task = TarTask(archive, self._scratch, self._spool, self._workers)
            jobs.sort(key=lambda job: job.file.place)  # they come from several windows
            yield Task(partial(task.encode, jobs), archive.size, task.fraction_done)
        yield from shorter

    def _close_window(self) -> Iterator[Task[None]]:
        free, sealed = by_archive(self._window.values())
        self._window = {}
        for archive, jobs in sealed.items():
            self._sealed[archive] += jobs
        share = sum(job.file.size for job in free) // (_TASKS_PER_WORKER * (self._workers or usable_cores()))
        task_size = min(REEL_SIZE, max(1 << 20, share))
        for jobs in in_groups(free, lambda job: max(job.file.size, task_size // _MOST_JOBS_PER_TASK), task_size):
            call = Deferred(self._call, self._waiting.append(squeeze(jobs)))
            yield Task(call, sum(job.file.size for job in jobs))

    def _call(self, position: int) -> partial[None]:
        return partial(_encode, self._waiting[position], self._spool)


def _encode(squeezed: bytes, spool: Spool) -> None:
    jobs = expand(squeezed)
    encode(jobs, spool, _REQUESTS if all(_is_small_and_remote(job.file) for job in jobs) else 1)


def _is_small_and_remote(file: File) -> bool:
    """Then the wait for an answer takes longer than the work."""
    return isinstance(file, LooseFile) and not file.folder.is_local and file.size < 2 << 20
