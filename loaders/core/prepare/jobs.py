"""Rendering many recordings. Converting and a streamed `load_dataset` both do it here."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
from msgspec import Struct

from ..archives import CompressedTarMember, Extent, File, KeptFile, Spill, TarReader, read_ahead
from ..audio import Audio, Encoding, Segment, looks_ready, render
from ..errors import DamageError
from ..storage import fetches
from ..workers import in_groups, map_ahead

type Rendered = tuple[File, Segment, Audio | DamageError]

_GROUP_SIZE = 2 << 20  # handing a small file to a thread, or fetching it alone, would cost more than copying it
_ROOM = 24 << 20  # divided by the threads: what a group may hold of results, and half of what it may of a recording


class Job(Struct, gc=False):
    """A recording, which is read once for all its segments."""

    file: File
    segments: list[Segment]
    content: File | None = None  # of a member of a compressed tar, while it is at hand


def jobs_for(clips: Iterable[tuple[File, Segment]]) -> dict[File | None, list[Job]]:
    """By the compressed tar that they lie in, if any. Those of a tar are in its order."""
    jobs: dict[File, Job] = {}
    for file, segment in clips:
        jobs.setdefault(file, Job(file, [])).segments.append(segment)
    groups: dict[File | None, list[Job]] = {None: []}
    for file, job in jobs.items():
        groups.setdefault(file.parent if isinstance(file, CompressedTarMember) else None, []).append(job)
    return {
        tar: sorted(its_jobs, key=lambda job: job.file.place) if tar else its_jobs for tar, its_jobs in groups.items()
    }


def with_data(jobs: Iterable[Job], tar: TarReader) -> Iterator[Job]:
    return (Job(job.file, job.segments, tar.read(job.file)) for job in jobs)


def render_jobs(jobs: Iterable[Job], encoding_of: Callable[[File], Encoding], threads: int = 1) -> Iterator[Rendered]:
    def run(group: list[Job]) -> Iterator[Rendered]:
        members = (job.file for job in group if job.content is None and isinstance(job.file, Extent))
        _held = read_ahead(file for file in members if file.size <= 2 * _GROUP_SIZE)
        for job in group:
            yield from _run(job, encoding_of(job.file))

    warm_up()
    groups = in_groups(jobs, lambda job: job.file.size, _GROUP_SIZE)
    first = next(groups, [])
    groups = chain([first], groups)
    # Threads that only check and copy would spend their time waiting for each other's interpreter lock.
    if threads == 1 or all(looks_ready(job.content, encoding_of(job.file)) for job in first):
        return chain.from_iterable(map(run, groups))
    room = _ROOM // threads
    groups = ([_spilled(job) if job.file.size > 2 * room else job for job in group] for group in groups)
    return chain.from_iterable(map_ahead(lambda group: _finished(run(group), room), groups, threads))


def audio_size(rendered: Rendered) -> int:
    return len(rendered[2].data) if isinstance(rendered[2], Audio) else 0


def warm_up() -> None:
    """Once glibc has freed a block this large, it keeps freed memory, and each file's buffers cost no page faults."""
    np.empty(31 << 20, np.uint8)


def _spilled(job: Job) -> Job:
    """So that memory does not grow with the number of threads."""
    if not isinstance(job.content, KeptFile):
        return job
    return Job(job.file, job.segments, Spill([job.content.data], job.file.path))


def _finished(results: Iterator[Rendered], room: int) -> Iterable[Rendered]:
    """Does all the work now. A long recording gives hours of audio, so most of that waits on disk."""
    held, clips = next(in_groups(results, audio_size, room), []), list[tuple[File, Segment]]()
    if sum(map(audio_size, held)) < room:
        return held

    def pickled() -> Iterator[bytes]:
        for file, segment, result in results:
            clips.append((file, segment))
            yield pickle.dumps(result)

    rest = Spill(pickled()).open()
    return chain(held, ((file, segment, pickle.load(rest)) for file, segment in clips))


def _run(job: Job, encoding: Encoding, turns: Iterator[bool] | None = None) -> Iterator[Rendered]:
    """From the first damage in a remote file on, its segments are fetched again."""
    file, segments, content = job.file, job.segments, job.content
    for number, result in enumerate(render(file, segments, encoding, content)):
        if isinstance(result, DamageError) and content is None:
            turns = turns or islice(fetches(file), 1, None)
            if next(turns, False):
                yield from _run(Job(file, segments[number:]), encoding, turns)
                return
        yield file, segments[number], result
