"""Ids for rows that bring none."""

import os
from array import array
from functools import cached_property

import numpy as np

from ..core.corpus import Clip


class Namer:
    """Ids are file stems. Where those clash, they take in folders, then extensions. Segments add their times.

    It must see all such rows before it names one.
    """

    def __init__(self) -> None:
        self._hashes = array("q")  # of each row's stem, path, and path without its extension
        self._shared: str | None = None  # what all paths start with
        self._has_late_start = False

    def see(self, stem: str, audio: Clip) -> None:
        path = audio.file.path
        self._hashes.extend((hash(stem), hash(path), hash(_bare(path))))
        if self._shared is None or not path.startswith(self._shared):
            self._shared = path if self._shared is None else os.path.commonprefix([self._shared, path])  # noqa: RUF071
        self._has_late_start |= bool(audio.start) and not audio.may_be_cut

    def name(self, stem: str, audio: Clip) -> str:
        name, (stems, paths, bare_paths) = stem, self._distinct
        if stems < paths:
            name = audio.file.path[(self._shared or "").rfind("/") + 1 :]
            name = name if bare_paths < paths else _bare(name)
        is_repeated = paths < len(self._hashes) // 3
        if (audio.start or audio.end) and (is_repeated or (self._has_late_start and not audio.may_be_cut)):
            end = "end" if audio.end is None else f"{round(audio.end * 1000):08d}"
            name += f"-{round(audio.start * 1000):08d}-{end}"
        return name

    @cached_property
    def _distinct(self) -> list[int]:
        ranked = map(np.sort, np.asarray(self._hashes).reshape(-1, 3).T)  # `np.unique` takes more memory
        return [1 + int(np.count_nonzero(each[1:] != each[:-1])) for each in ranked]


def _bare(path: str) -> str:
    """Without its extension."""
    return path[:dot] if (dot := path.rfind(".")) > path.rfind("/") + 1 else path
