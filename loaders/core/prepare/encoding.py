"""The tasks that fill the spool. They run on workers, and return no audio."""

import math
import pickle
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter

from ..archives import File, LooseFile, PackedFile, Packing, TarReader
from ..audio import Segment
from ..digest import digest
from ..errors import MissingFileError
from ..storage import Folder
from ..tables import DiskDict
from ..workers import Deferred, Task, in_groups, usable_cores
from .jobs import Job, jobs_for, render_jobs, with_data
from .spool import SPOOL_FILE_SIZE, Spool

_WINDOW = 1 << 15  # clips that are put in reading order together
_TASKS_PER_WORKER = 16
_MOST_JOBS_PER_TASK = 2048
_MOST_THREADS = 8  # beyond this, they would only wait for the interpreter lock

type _Clip = tuple[File, Segment]


def encoding_tasks(clips: Iterable[_Clip], spool: Spool, workers: int | None) -> Iterator[Task[object]]:
    """As soon as they are known, so that workers encode while the rest of the source is being read."""
    waiting, in_tars = DiskDict[int, bytes](), defaultdict[File, list[Job]](list)
    for window in _windows(iter(clips)):
        groups = jobs_for(window)
        jobs = sorted(groups.pop(None), key=lambda job: job.file.place)
        share = sum(job.file.size for job in jobs) // (_TASKS_PER_WORKER * (workers or usable_cores()))
        size = min(SPOOL_FILE_SIZE, max(1 << 20, share))
        for group in in_groups(jobs, lambda job: max(job.file.size, size // _MOST_JOBS_PER_TASK), size):  # noqa: B023
            waiting[number := len(waiting)] = pickle.dumps(group)
            call = Deferred(lambda number: partial(_encode_pickled, waiting[number], spool), number)
            yield Task(call, sum(job.file.size for job in group))
        for tar, its_jobs in groups.items():
            in_tars[tar] += its_jobs  # type: ignore[index]
    for tar, jobs in in_tars.items():
        jobs.sort(key=lambda job: job.file.place)
        progress = TarProgress(tar, spool.folder)
        yield Task(partial(_encode_tar, tar, jobs, spool, workers, progress), tar.size, progress.fraction_done)


def encode(jobs: Iterable[Job], spool: Spool, threads: int | None) -> list[int]:
    threads = min(threads or usable_cores(), _MOST_THREADS)
    return spool.add(render_jobs(jobs, lambda _: spool.encoding, threads), threads)


class TarProgress:
    """A compressed tar has one reader, and so one long task. That tells how far it is through a file."""

    def __init__(self, tar: File, scratch: Folder) -> None:
        self._scratch, self._name, self._reported = scratch, f"{digest(tar.path)}.progress", -math.inf

    def report(self, fraction: float) -> None:
        if time.monotonic() - self._reported > (0.25 if self._scratch.is_local else 2):
            self._scratch.write(self._name, str(fraction).encode())
            self._reported = time.monotonic()

    def fraction_done(self) -> float:
        try:
            return float(self._scratch.read(self._name))
        except MissingFileError, ValueError:
            return 0


def _windows(clips: Iterator[_Clip]) -> Iterator[Iterable[_Clip]]:
    """The first are small, to get the workers going. Once recordings turn out to be cut, all must be known first."""
    size = _WINDOW // 16
    while window := list(islice(clips, size)):
        if any(segment.start for _, segment in window):
            yield from map(chain.from_iterable, in_groups(_by_recording(chain(window, clips)), len, _WINDOW))
        else:
            yield window
        size = min(2 * size, _WINDOW)


def _by_recording(clips: Iterable[_Clip]) -> Iterator[list[_Clip]]:
    """So that each is decoded once, in whatever order its segments are listed."""
    runs, packing = DiskDict[str, tuple[PackedFile, list[Segment]]](), Packing()
    for file, run in groupby(clips, itemgetter(0)):
        runs[f"{file.path}\0{len(runs):012d}"] = packing.pack(file), [segment for _, segment in run]
    for packed, its_runs in groupby(runs.values(), itemgetter(0)):
        file = packing.unpack(packed)
        yield [(file, segment) for _, segments in its_runs for segment in segments]


def _encode_pickled(pickled: bytes, spool: Spool) -> None:
    jobs = pickle.loads(pickled)
    files = (job.file for job in jobs)
    # For small remote files, the wait for an answer takes longer than the work.
    waits = all(isinstance(file, LooseFile) and not file.folder.is_local and file.size < 2 << 20 for file in files)
    encode(jobs, spool, _MOST_THREADS if waits else 1)


def _encode_tar(tar: File, jobs: list[Job], spool: Spool, threads: int | None, progress: TarProgress) -> None:
    def reported() -> Iterator[Job]:
        for number, job in enumerate(jobs):
            progress.report(number / len(jobs))
            yield job

    encode(with_data(reported(), TarReader(tar)), spool, threads)
