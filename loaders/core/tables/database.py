"""The one DuckDB database of a process. What does not fit in its memory goes to a temporary folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import StorageError

_PREFIX = "speechshards-tables-"
_MEGABYTES, _MOST_MEGABYTES = 96, 6144
SETTINGS: dict[str, Any] = {
    "memory_limit": f"{_MEGABYTES}MB",
    "threads": 1,  # the cores are the workers', and those can be forked only while we have one thread
    "async_threads": 0,
    "autoload_known_extensions": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


@contextmanager
def connection() -> Iterator[Any]:
    """For one thread."""
    import duckdb  # a stream and a worker do without its 60 MB

    try:
        with _database(os.getpid())[0].cursor() as cursor:
            yield cursor
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise out_of_room(error) from None


def execute(database: Any, statement: str, megabytes: int = _MEGABYTES) -> Any:
    """Not all of a query's state can go to disk, so one over tens of millions of rows gets the memory that it needs."""
    import duckdb

    try:
        return database.execute(statement).fetchone()
    except duckdb.OutOfMemoryException:
        if megabytes >= _MOST_MEGABYTES:
            raise
    try:
        database.execute(f"SET memory_limit = '{4 * megabytes}MB'")
        return execute(database, statement, 4 * megabytes)
    finally:
        database.execute(f"SET memory_limit = '{megabytes}MB'")


def out_of_room(error: Exception) -> StorageError:
    return StorageError(
        f"A temporary file for the list of utterances: {str(error).splitlines()[0].rstrip('.')}. "
        "Set TMPDIR to a folder with room before the program starts, and run it again."
    )


@cache
def _database(process: int) -> tuple[Any, tempfile.TemporaryDirectory[str]]:
    import duckdb

    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):  # by runs that were killed
        with suppress(OSError), left.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(left.parent)
    folder = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    descriptor, path = tempfile.mkstemp(dir=folder.name)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    os.rename(path, f"{folder.name}/lock")
    return duckdb.connect(config=SETTINGS | {"temp_directory": folder.name}), folder
