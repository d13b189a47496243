"""Rendering many recordings, in the order in which they lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..archives.files import File, SealedFile
from ..audio.render import Encoding, Segment, render
from .spool import Rendered


class Job(NamedTuple):
    file: File
    segments: list[Segment]
    data: bytes | None = None  # the content of a sealed file, while it is at hand


def run_job(job: Job, encoding: Encoding) -> Iterator[Rendered]:
    for segment, result in zip(job.segments, render(job.file, job.segments, encoding, job.data), strict=True):
        yield job.file, segment, result


def by_archive(jobs: Iterable[Job]) -> tuple[list[Job], dict[File, list[Job]]]:
    """The jobs that can be done in any order, and those of each compressed tar. All are in the order of their files."""
    free: list[Job] = []
    sealed: dict[File, list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.file.place):
        (sealed[job.file.parent] if isinstance(job.file, SealedFile) else free).append(job)
    return free, sealed
