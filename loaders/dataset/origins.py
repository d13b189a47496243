"""Whose audio a dataset holds, as far as it declares that."""

import os
from collections.abc import Iterable

from datasets import Dataset, IterableDataset

from ..core.corpus import About, AttributionOptions, Note
from ..core.format import origins_around
from ..core.hf.info import infos_as_prepared, origins_of
from ..core.storage import open_folder
from .rows import Rows


class Origins:
    def __init__(self, datasets: Iterable[Dataset | IterableDataset]) -> None:
        prepared = [(infos_as_prepared(each), each.info) for each in datasets]
        self._abouts = {about for infos, own in prepared for info in infos or [own] for about in origins_of(info)}
        self._covers_all = all(infos for infos, _ in prepared)
        self._folders: set[str] = set()

    def see(self, rows: Rows) -> None:
        """Stock `datasets` loads our exports and shards without their licence, but says where their files lie."""
        paths = [cell["path"] for cells in rows.audio.values() for cell in cells if cell]
        if "__url__" in rows.columns.column_names:
            paths += rows.columns["__url__"].to_pylist()
        folders = {os.path.dirname(path) for path in paths if path and "/" in path and "://" not in path}
        self._abouts |= origins_around(map(open_folder, folders - self._folders))
        self._folders |= folders

    def attribute(self, options: AttributionOptions) -> tuple[About, list[Note]]:
        return options.attribute(self._abouts, self._covers_all)
