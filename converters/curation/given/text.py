"""Going through a text file of any size, where a column's type shows only at the end."""

import pickle
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa

from ....loaders.core.storage import temporary_file

_BLOCK = 4 << 20


def blocks(file: IO[str]) -> Iterator[str]:
    """Of whole lines."""
    return iter(lambda: file.read(_BLOCK) + file.readline(), "")


def once_all_are_read(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """They wait on disk."""
    with temporary_file() as file:
        for part in parts:
            pickle.dump(part, file)
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield pickle.load(file)
