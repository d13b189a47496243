"""The one copy of a split's audio, a file an utterance, that its manifests share."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise

import pyarrow as pa

from ...loaders.core.audio import transcode
from ...loaders.core.digest import digest
from ...loaders.core.errors import MissingFileError
from ...loaders.core.format import Split, checksum
from ...loaders.core.prepare import SPOOL_FILE_SIZE, Spool, SpoolTask, spooled_columns
from ...loaders.core.storage import Folder, explain
from ...loaders.core.tables import Table
from ...loaders.core.workers import Deferred, map_ahead

_MOST_ROWS_PER_TASK = 4096
_UPLOADS = 16


def loose_tasks(
    split: Split, table: Table, audio_columns: list[str], spool: Spool, staged: Folder
) -> Iterator[SpoolTask[None]]:
    """Each task takes a stretch of the spool, so that it reads little else."""
    places = spooled_columns(len(audio_columns))
    rows = table.select(f"SELECT id, {', '.join(places)} FROM rows ORDER BY {places[0]}, id")
    (size,) = next(rows.select(f"SELECT sum({places[0]}.size)::BIGINT FROM rows").values())
    count = min(len(rows), math.ceil(max(size / SPOOL_FILE_SIZE, len(rows) / _MOST_ROWS_PER_TASK)))

    def call(first: int, last: int) -> partial[None]:
        return partial(_copy, split, rows.read(None, first, last), audio_columns, spool, staged)

    for first, last in pairwise(len(rows) * number // count for number in range(count + 1)):
        yield SpoolTask(Deferred(call, first, last), rows.read(places, first, last))


def _copy(split: Split, rows: pa.Table, audio_columns: list[str], spool: Spool, staged: Folder) -> None:
    ids, checksums = rows["id"].to_pylist(), []
    receipt = f"finished/{split.loose_audio}/{digest(ids)}"
    with suppress(MissingFileError):
        kept = staged.read(receipt)
        # After a power failure, a file on a disk can have its name but not its content.
        written = (checksum(staged.read(split.loose_name(each, column))) for each in ids for column in audio_columns)
        if not staged.is_local or kept == b"%d" % sum(written):
            return

    def files() -> Iterator[tuple[str, bytes | memoryview]]:
        for number, audios in spool.gather(rows):
            for column, audio in zip(audio_columns, audios, strict=True):
                data = transcode(audio, str(split.loose_format))
                checksums.append(checksum(data))
                yield split.loose_name(ids[number], column), data

    if staged.is_local:
        _write_plainly(staged, str(split.loose_audio), files())
    else:
        deque(map_ahead(lambda file: staged.write(file[0], bytes(file[1])), files(), _UPLOADS), maxlen=0)
    staged.write(receipt, b"%d" % sum(checksums))


def _write_plainly(staged: Folder, folder: str, files: Iterator[tuple[str, bytes | memoryview]]) -> None:
    """The receipt vouches for the files, so they need no drafts, which would double the work of the file system."""
    try:
        os.makedirs(staged.locate(folder), exist_ok=True)
        for name, audio in files:
            with open(f"{staged.url}/{name}", "wb") as file:
                file.write(audio)
    except OSError as error:
        raise explain(error, staged.locate(folder)) from None
