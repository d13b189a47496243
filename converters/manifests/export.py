"""What a format's module writes with: the rows, the paths, its files and its record of what it cannot hold."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, chain
from typing import IO

from ...loaders.core.corpus import Omission
from ...loaders.core.errors import DataError
from ...loaders.core.format import Index, Sidecar
from ...loaders.core.storage import Folder
from ..formats import FORMATS
from .rows import Place, Row, read_rows
from .tables import Tables

# All that Python's `splitlines` breaks at, and the other control characters except the tab.
LINE_BREAK = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
BROKEN_LINE = "the text has a line break or control character"
_CSV_SPECIAL = re.compile(r'[",\r\n]|^ ')  # SpeechBrain drops spaces that no quotes protect


class Export:
    """One format's folder."""

    def __init__(self, name: str, index: Index, tables: Tables, out: Folder, staged: Folder) -> None:
        self.name = name
        self.index = index
        self.tables = tables
        self.splits = [split for split in index.splits if name in index.splits[split].formats]
        merges = {merge: parts for merge, parts in index.merges.items() if set(parts) <= set(self.splits)}
        self.parts = {split: [split] for split in self.splits} | merges  # of each manifest
        self.sidecars: list[Sidecar] = []
        self.omissions: list[Omission] = []
        self._root = out.locate("").rstrip("/")
        self._staged = staged

    def manifests(self, objection: Callable[[Row], str | None] | None = None) -> Iterator[tuple[str, Iterator[Row]]]:
        """The name and the rows of each split and merge that has any. `objection` says why a row cannot be held."""
        for name, parts in self.parts.items():
            rows = chain.from_iterable(self._rows(split, objection, name in self.splits) for split in parts)
            if first := next(rows, None):
                yield name, chain([first], rows)
        if len(self.omissions) == sum(self.index.splits[split].utterances for split in self.splits):
            example = self.omissions[0]
            raise DataError(
                f"{self._root}: {self.name} can hold none of the utterances ({example.id}: {example.reason}). "
                "Remove that cause, or choose another format."
            )

    def file_names(self, split: str) -> list[str]:
        return FORMATS[self.name].file_names(self.index.source, split)

    def absolute(self, place: Place) -> str:
        return place.file if place.is_source else f"{self._root}/{place.file}"

    def relative(self, place: Place, prefix: str = "") -> str:
        """From this format's folder, for which `prefix` stands. Source files do not move along with it."""
        if place.is_source:
            return place.file
        folder, _, inside = place.file.partition("/")
        return f"{prefix}{inside}" if folder == self.name else f"{prefix}../{place.file}"

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        with self._staged.create(name := f"{self.name}/{name}") as file:
            yield file
            self.sidecars.append(Sidecar.of_file(name, file))

    def write(self, name: str, lines: Iterable[str]) -> None:
        with self.create(name) as file:
            for batch in batches(lines):
                file.write(encode_lines(batch))

    def _rows(self, split: str, objection: Callable[[Row], str | None] | None, is_recorded: bool) -> Iterator[Row]:
        needs_text, codecs = FORMATS[self.name].needs_text, FORMATS[self.name].codecs
        for row in read_rows(self.index, split, self.tables.by_id(split)):
            if len(codecs) == 1 and not row.audio.file.lower().endswith(f".{codecs[0]}"):
                only = codecs[0].upper()
                raise DataError(
                    f"{row.audio.file}: {self.name} reads only {only} files in place. Leave out --in-place."
                )
            reason = "no text" if needs_text and not (row.text or "").strip() else objection and objection(row)
            if not reason:
                yield row
            elif is_recorded:
                self.omissions.append(Omission(row.id, split, reason, format=self.name))


def batches[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    return batched(items, 4096, strict=False)


def encode_lines(lines: Iterable[str]) -> bytes:
    return "\n".join((*lines, "")).encode()


def csv_field(value: str) -> str:
    return '"' + value.replace('"', '""') + '"' if _CSV_SPECIAL.search(value) else value
