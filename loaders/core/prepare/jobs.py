"""Rendering many recordings, in the order in which they lie."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..archives import CompressedTarMember, File
from ..audio import Encoding, Segment, render
from ..errors import DamageError
from ..storage import REFETCHES
from .spool import Rendered


class Job(NamedTuple):
    file: File
    segments: list[Segment]
    data: bytes | None = None  # the content of a sealed file, while it is at hand


def run_job(job: Job, encoding: Encoding) -> Iterator[Rendered]:
    """From the first damage in a remote file on, its segments are fetched again."""
    file, left, refetches = job.file, deque(job.segments), REFETCHES if job.data is None else 0
    while left:
        for result in render(file, list(left), encoding, job.data):
            if isinstance(result, DamageError) and refetches and file.forget_fetched():
                refetches -= 1
                break
            yield file, left.popleft(), result


def by_archive(jobs: Iterable[Job]) -> tuple[list[Job], dict[File, list[Job]]]:
    """The jobs that can be done in any order, and those of each compressed tar. All are in the order of their files."""
    free: list[Job] = []
    sealed: dict[File, list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.file.place):
        (sealed[job.file.parent] if isinstance(job.file, CompressedTarMember) else free).append(job)
    return free, sealed
