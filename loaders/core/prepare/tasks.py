"""The work that runs on workers. It reads the input and writes the spool, and returns no audio."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from ..archives import File, TarReader
from ..audio import Segment, looks_ready
from ..corpus import FileRules
from ..errors import MissingFileError
from ..storage import REFETCHES, Folder
from ..workers import in_groups, map_ahead, usable_cores
from .jobs import Job, run_job
from .ledger import Keys
from .spool import Rendered, Spool, piece_key
from .tar_scan import Listing, TarSurvey

_GROUP_SIZE = 2 << 20
_MOST_THREADS = 8  # beyond this, they would only wait for the interpreter lock


def encode(jobs: Iterable[Job], spool: Spool, threads: int | None = 1) -> list[str]:
    """Returns the names of the new reels."""
    # Once glibc has freed a block this large, it keeps freed memory, and each file's buffers cost no page faults.
    np.empty(31 << 20, np.uint8)
    threads = min(threads or usable_cores(), _MOST_THREADS)

    def run(group: list[Job]) -> list[Rendered]:
        return [result for job in group for result in run_job(job, spool.encoding)]

    groups = in_groups(jobs, lambda job: job.file.size, _GROUP_SIZE)  # a hand-over costs more than copying a small file
    first = next(groups, [])
    # Threads that only check and copy would spend their time waiting for each other's interpreter lock.
    is_light = all(looks_ready(job.data, spool.encoding) for job in first)
    return spool.add(chain.from_iterable(map_ahead(run, chain([first], groups), 1 if is_light else threads)), threads)


@dataclass
class TarTask:
    """A compressed tar has one reader, so its task encodes on threads, and reports its progress through a file."""

    archive: File
    scratch: Folder
    spool: Spool | None
    threads: int | None
    _reported: float = -math.inf

    @property
    def listing(self) -> Listing:
        return Listing(self.archive, self.scratch)

    def list_texts(self, rules: FileRules) -> bool:
        """True for an archive that holds no audio, or that an earlier run has been through: those are now listed."""
        return self.listing.is_whole(rules) or not any(next(iter(each), None) for each in self._surveys(rules))

    def list_and_encode(
        self, rules: FileRules, segments: dict[str, list[Segment]] | None, copies: dict[str, tuple[int, int]]
    ) -> None:
        """Encode `segments` (None: whole files) while listing, except where `copies` has as good a (rank, -size)."""

        def jobs(survey: TarSurvey, done: Keys) -> Iterator[Job]:
            for file, role, data in survey:
                self._report(survey.tar.fraction_done)
                if role.name not in copies or (role.rank, -file.size) < copies[role.name]:
                    whole = [Segment(role.name.rpartition("/")[2])]
                    wanted = whole if segments is None else segments.get(role.name, [])
                    keys = np.array([piece_key(file, segment) for segment in wanted], np.uint64)
                    if missing := list(compress(wanted, ~done.has(keys))):
                        yield Job(file, missing, data)

        for survey in self._surveys(rules):
            if not self.spool:
                deque(jobs(survey, Keys([])), maxlen=0)
                continue
            reels = encode(jobs(survey, self.spool.keys()), self.spool, self.threads)
            if survey.is_doubtful and self.archive.forget_fetched():  # what was spoilt on its way must not be kept
                self.spool.forget(reels)

    def encode(self, jobs: list[Job]) -> None:
        def with_data() -> Iterator[Job]:
            tar = TarReader(self.archive)
            for number, job in enumerate(jobs):
                self._report(number / len(jobs))
                yield job._replace(data=tar.read(job.file))

        assert self.spool
        encode(with_data(), self.spool, self.threads)

    def fraction_done(self) -> float:
        try:
            return float(self.scratch.read(self._progress))
        except MissingFileError, ValueError:
            return 0

    def _surveys(self, rules: FileRules) -> Iterator[TarSurvey]:
        """One, and more while a remote archive seems damaged."""
        for _ in range(1 + REFETCHES):
            yield (survey := TarSurvey(self.listing, rules))
            if not (survey.damage and self.archive.forget_fetched()):
                return

    def _report(self, fraction: float) -> None:
        if time.monotonic() - self._reported > (0.25 if self.scratch.is_local else 2):
            self.scratch.write(self._progress, str(fraction).encode())
            self._reported = time.monotonic()

    @property
    def _progress(self) -> str:
        return f"{self.listing.name}.progress"
